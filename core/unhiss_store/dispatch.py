"""Waking Celery workers. A message only says "look at the table", so one that is lost or doubled does no harm."""

import logging
from functools import cached_property
from typing import Any

from unhiss_store.tables import Pool

log = logging.getLogger(__name__)

TASK = "unhiss.work"
_TIMEOUT_SECONDS = 2  # Publishing to a frozen Redis would block for ever.
_EXPIRY_SECONDS = 60


def celery_app(broker_url: str) -> Any:
    from celery import Celery

    app = Celery("unhiss", broker=broker_url, set_as_current=False)
    app.conf.update(
        # Leases recover lost work. With a message left unacknowledged, Celery stops consuming when Redis restarts.
        task_acks_late=False,
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_max_retries=None,
        broker_connection_timeout=_TIMEOUT_SECONDS,
        broker_transport_options={"socket_connect_timeout": _TIMEOUT_SECONDS},
    )
    return app


class Dispatcher:
    """Does nothing without a broker: embedded runners watch the table."""

    def __init__(self, broker_url: str | None) -> None:
        self._url = broker_url

    @cached_property
    def _app(self) -> Any:
        assert self._url
        app = celery_app(self._url)
        app.conf.broker_transport_options |= {"socket_timeout": _TIMEOUT_SECONDS, "max_retries": 0}
        return app

    def wake(self, pool: Pool) -> None:
        """Call after the commit. A failure is only logged, since each worker's sweeper asks again."""
        if not self._url:
            return
        from kombu.exceptions import KombuError
        from redis import RedisError

        try:
            self._app.send_task(TASK, queue=pool, expires=_EXPIRY_SECONDS)
        except (KombuError, RedisError, OSError) as error:
            log.warning("could not reach the broker: %s", type(error).__name__)

    def check(self) -> None:
        if self._url:
            with self._app.connection_for_write() as connection:
                connection.default_channel.client.ping()

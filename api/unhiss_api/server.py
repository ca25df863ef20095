"""The API under gunicorn."""

import os
import resource
import sys
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication

from unhiss_api.connections import Worker
from unhiss_store.lifeline import stop_with_parent
from unhiss_store.logs import configure_logging
from unhiss_store.settings import load_settings
from unhiss_store.store import Store

_MOST_CONNECTIONS = 8192
_MACOS_OPEN_MAX = 10_240
_FILES_A_CONNECTION = 3  # Its socket, a scratch file and that file's lock.


def _allow_connections() -> int:
    """Raise the limit on open files as far as is needed and allowed, and return the connections that fit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = _MACOS_OPEN_MAX if hard == resource.RLIM_INFINITY else hard
    files = max(soft, min(allowed, _MOST_CONNECTIONS * _FILES_A_CONNECTION))
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return min(_MOST_CONNECTIONS, files // _FILES_A_CONNECTION)


class Server(BaseApplication):  # type: ignore[misc]
    """Serves on a socket that is listening already."""

    def __init__(self, descriptor: int) -> None:
        self.settings, connections = load_settings(), _allow_connections()
        lifeline, masters_end = os.pipe()

        def follow_master(_master: object, _worker: object) -> None:
            os.close(masters_end)
            stop_with_parent(lifeline)

        self._options: dict[str, Any] = {
            "bind": f"fd://{descriptor}",
            "worker_class": Worker,
            "worker_connections": connections,
            "threads": connections * 3 // 4,  # Started as they are needed. The rest are for idle connections.
            "post_fork": follow_master,
            "limit_request_line": 8190,  # Its highest. A letter of a name takes up to twelve bytes in a query.
            "graceful_timeout": 15,
            "keepalive": 75,  # Longer than clients keep a connection, so that they are the ones to close it.
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        from unhiss_api.app import create_app

        configure_logging()
        return create_app(Store(self.settings))


if __name__ == "__main__":
    if "supervised" in sys.argv:
        stop_with_parent()
    Server(int(sys.argv[1])).run()

"""The API under gunicorn."""

import sys
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication

from unhiss_store.lifeline import stop_with_parent
from unhiss_store.logs import configure_logging
from unhiss_store.settings import load_settings
from unhiss_store.store import Store

_THREADS = 32  # Uploads, downloads and one-call requests each hold one while they wait.


class Server(BaseApplication):  # type: ignore[misc]
    """Serves on a socket that is listening already."""

    def __init__(self, descriptor: int) -> None:
        self._options: dict[str, Any] = {
            "bind": f"fd://{descriptor}",
            "worker_class": "gthread",  # The sync worker would be killed during a long upload.
            "threads": _THREADS,
            "graceful_timeout": 15,
            "keepalive": 75,  # Longer than clients keep a connection, so that they are the ones to close it.
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Flask:
        from unhiss_api.app import create_app

        configure_logging()
        return create_app(Store(load_settings()))


if __name__ == "__main__":
    if "supervised" in sys.argv:
        stop_with_parent()
    Server(int(sys.argv[1])).run()

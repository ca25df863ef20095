"""What a view can reach: the API's parts, and who is calling."""

import threading
from contextlib import AbstractContextManager

from flask import current_app, g

from unhiss_api.readiness import Readiness
from unhiss_store.store import Store

_TURNS = 4  # Of the 20 connections to PostgreSQL.


class Parts:
    def __init__(self, store: Store) -> None:
        self.store, self.readiness = store, Readiness(store)
        self.turns: dict[str, threading.Semaphore] = {}


def parts() -> Parts:
    found: Parts = current_app.extensions["unhiss"]
    return found


def store() -> Store:
    return parts().store


def owner() -> str:
    name: str = g.owner
    return name


def owners_turn() -> AbstractContextManager[object]:
    """For work that does not wait on the client. An owner's requests queue for it, and leave the database to others."""
    return parts().turns.setdefault(owner(), threading.Semaphore(_TURNS))

"""What a view can reach: the store, and who is calling."""

from flask import current_app, g

from unhiss_store.store import Store


def store() -> Store:
    found: Store = current_app.extensions["unhiss"]
    return found


def owner() -> str:
    name: str = g.owner
    return name

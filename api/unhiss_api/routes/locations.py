from collections.abc import Iterator
from contextlib import contextmanager

from flask import Response
from pydantic import Field

from unhiss.base.errors import UsageError
from unhiss.base.settings import Settings
from unhiss.batch.storage import is_url, join
from unhiss_api.endpoints import endpoint
from unhiss_api.paging import Page, Paging
from unhiss_api.schemas import EntryView, LocationView
from unhiss_api.state import owner, store
from unhiss_api.transfer import send_bytes
from unhiss_store import locations
from unhiss_store.errors import NotFoundError
from unhiss_store.locations import OpenLocation, Prefix


class Browsing(Paging):
    prefix: Prefix = Field("", description="A folder in the location.")
    cursor: str | None = Field(None, max_length=1024)


class Pointing(Settings, extra="ignore"):
    path: Prefix = Field("", description="A file in the location.")


@contextmanager
def _reading(name: str, path: str) -> Iterator[OpenLocation]:
    with store().db.read() as session:
        location = locations.open_location(session, owner(), name)
    try:
        yield location
    except FileNotFoundError, NotADirectoryError:
        raise NotFoundError(f"there is no {join(name, path)}") from None
    except OSError as error:
        if is_url(location.url) and not isinstance(error, PermissionError):
            raise
        raise UsageError(f"{join(name, path)} cannot be read: {error.strerror}") from None


@endpoint("GET", "/v1/locations")
def list_locations() -> Page[LocationView]:
    """List the folders and buckets that the operator has opened to you."""
    with store().db.read() as session:
        views = [
            LocationView(
                id=each.name,
                name=each.name,
                kind="s3" if is_url(each.url) else "folder",
                read=owner() in each.readers,
                write=owner() in each.writers,
            )
            for each in locations.listed(session)
        ]
    return Page(items=[view for view in views if view.read or view.write])


@endpoint("GET", "/v1/locations/{name}/entries")
def list_entries(name: str, query: Browsing) -> Page[EntryView]:
    """List the files and folders directly under a prefix, by name."""
    with _reading(name, query.prefix) as location:
        found = location.storage.children(location.address(query.prefix), query.cursor or "", query.limit + 1)
    views = [
        EntryView(
            name=join(query.prefix, each.name), is_folder=each.is_folder, size=None if each.is_folder else each.size
        )
        for each in found[: query.limit]
    ]
    return Page(items=views, next=found[query.limit - 1].key if len(found) > query.limit else None)


@endpoint("GET", "/v1/locations/{name}/content", media="*/*")
def download_entry(name: str, query: Pointing) -> Response:
    """Download a file of a location, or a Range of it."""
    with _reading(name, query.path) as location:
        address, storage = location.address(query.path), location.storage
        entry = storage.entry(address)
        if entry.is_folder:
            raise UsageError(f"{join(name, query.path)} is a folder")
        return send_bytes(lambda start, stop: storage.read(address, start, stop), entry.name, entry.size, entry.stamp)

"""Folders and S3 prefixes that the operator has opened to some owners. Nothing outside them can be named."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from unhiss.base.errors import UsageError
from unhiss.base.settings import Settings
from unhiss.batch.disk import Disk
from unhiss.batch.places import check_address, real, storage_of
from unhiss.batch.storage import Storage, is_url, is_within, join
from unhiss_store.errors import NotFoundError
from unhiss_store.store import Store
from unhiss_store.tables import Location, Owner

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"


def _checked(prefix: str) -> str:
    prefix = prefix.removesuffix("/")
    if prefix and (re.search(r"[\x00-\x1f\x7f]", prefix) or {"", ".", ".."} & set(prefix.split("/"))):
        raise ValueError("write a path within the location, such as 2027/01, with no part that is empty, . or ..")
    return prefix


Prefix = Annotated[str, Field(max_length=1024), AfterValidator(_checked)]


class Place(Settings):
    location: str = Field(pattern=NAME_PATTERN, description="Its name; see /v1/locations.")
    prefix: Prefix = Field("", description="A folder in it. A source may also be one file.")


@dataclass(frozen=True)
class OpenLocation:
    name: str
    url: str
    storage: Storage

    def address(self, path: str) -> str:
        return join(self.url, path)

    def path(self, address: str) -> str:
        return address.removeprefix(self.url).lstrip("/")

    def shown(self, address: str) -> str:
        """Owners are not told where the location lies."""
        return join(self.name, self.path(address))


def open_location(session: Session, owner: str, name: str, *, to_write: bool = False) -> OpenLocation:
    row = session.get(Location, name) if re.fullmatch(NAME_PATTERN, name) else None
    if not row or owner not in (*row.readers, *row.writers):
        raise NotFoundError(f"there is no location {name!r}")
    if owner not in (row.writers if to_write else row.readers):
        raise UsageError(f"you may not {'write to' if to_write else 'read'} the location {name}")
    if is_url(row.url):
        return OpenLocation(name, row.url, storage_of(row.url))
    if not Path(row.url).is_dir():  # Or outputs would fill the disk on which a share should be mounted.
        raise UsageError(f"the folder of the location {name} is missing on this host")
    return OpenLocation(name, row.url, Disk(row.url, durable=True))


def check_places(store: Store, owner: str, source: Place | None, destination: Place | None, *, suffixed: bool) -> None:
    """Tries them, so call it outside any transaction that writes."""
    addresses = []
    for place, to_write in ((source, False), (destination, True)):
        if place:
            with store.db.read() as session:
                location = open_location(session, owner, place.location, to_write=to_write)
            address = location.address(place.prefix)
            try:
                location.storage.check_writable(address) if to_write else location.storage.entry(address)
            except OSError as error:
                cause = f"cannot be {'written' if to_write else 'read'}: {error.strerror}"
                raise UsageError(f"{location.shown(address)} {cause}") from None
            addresses.append(real(address))
    if len(set(addresses)) < len(addresses) and not suffixed:
        raise UsageError("the outputs would replace the inputs; choose another destination, or give a suffix")


def listed(session: Session) -> list[Location]:
    return list(session.scalars(select(Location).order_by(Location.name)))


def declare(store: Store, name: str, url: str, readers: Sequence[str], writers: Sequence[str]) -> None:
    """Replaces one of that name."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise UsageError("a location's name is up to 64 letters, digits and . - _")
    if not (readers or writers):
        raise UsageError("name the owners who may use it, with --read and --write")
    check_address(url)
    url = real(url)
    if not (is_url(url) or Path(url).is_dir()):
        raise UsageError(f"{url} is not a folder")
    database = store.db.engine.url.database if store.db.engine.dialect.name == "sqlite" else None
    for own in filter(None, (store.settings.data_dir, store.settings.storage_url, database)):
        ours = real(str(own).removeprefix("file://"))
        if is_within(url, ours) or is_within(ours, url):
            raise UsageError(f"{url} overlaps {ours}, where the service keeps every owner's data")
    with store.db.write() as session:
        if unknown := [owner for owner in (*readers, *writers) if not session.get(Owner, owner)]:
            raise UsageError(f"there is no owner {unknown[0]!r}; make a key for them first")
        session.merge(Location(name=name, url=url, readers=sorted(set(readers)), writers=sorted(set(writers))))


def withdraw(session: Session, name: str) -> None:
    if not session.scalar(delete(Location).where(Location.name == name).returning(Location.name)):
        raise NotFoundError(f"there is no location {name!r}")

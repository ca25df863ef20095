"""From an address to the storage that has it."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from unhiss.base.errors import UsageError
from unhiss.batch.disk import Disk
from unhiss.batch.sources import Source
from unhiss.batch.storage import Input, Storage, is_url

if TYPE_CHECKING:
    from unhiss.batch.bucket import Bucket

_ANY_DISK = Disk()


def check_address(address: str) -> None:
    if is_url(address):
        if not re.fullmatch(r"s3://[A-Za-z0-9._-]+(/(?!\.\.?(/|$))[^/\x00-\x1f\x7f]+)*/?", address):
            raise UsageError(f"{address}: write s3://BUCKET/PREFIX, with no part that is empty, . or ..")
    elif re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", address):
        raise UsageError(f"{address}: the only URLs that unhiss reads and writes are those of s3://")


@cache
def bucket(url: str) -> Bucket:
    try:
        from unhiss.batch.bucket import Bucket
    except ImportError:
        raise UsageError("s3:// needs the s3 extra: install unhiss[s3]") from None
    return Bucket(url)


def storage_of(address: str) -> Storage:
    return bucket(f"s3://{address.split('/', 3)[2]}") if is_url(address) else _ANY_DISK


def real(address: str) -> str:
    """The one spelling of an address, with no links in it."""
    return address.rstrip("/") if is_url(address) else os.path.realpath(address)


def temporary_folder() -> Path:
    return Path(tempfile.gettempdir())


@contextmanager
def opened(source: Source) -> Iterator[Input]:
    source.check_readable()
    if is_url(source.origin):
        with storage_of(source.origin).opened(source.origin, temporary_folder()) as found:
            yield found
    else:  # It may be a copy from an archive.
        with _ANY_DISK.opened(str(source.path), temporary_folder()) as found:
            yield replace(found, origin=source.origin or found.origin, stamp=source.stamp or found.stamp)

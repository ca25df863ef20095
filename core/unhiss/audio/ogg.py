"""The pages of an Ogg file: whether it ends properly, and where one stream is chained to the next."""

from itertools import pairwise
from pathlib import Path

from unhiss.audio.splice import ByteRange

_MAGIC = b"OggS\0"
_HEADER_BYTES = 27
_FIRST_PAGE, _LAST_PAGE = 2, 4
_SERIAL = slice(14, 18)


def _page_size(page: bytes) -> int:
    segments = page[_HEADER_BYTES - 1]
    return _HEADER_BYTES + segments + sum(page[_HEADER_BYTES : _HEADER_BYTES + segments])


def _last_page(path: Path) -> bytes:
    tail = ByteRange.to_end(path, max(0, path.stat().st_size - 2**16)).read()  # A page is under 64 KiB.
    return tail[tail.rfind(_MAGIC) :]


def is_closed(path: Path) -> bool:
    page = _last_page(path)
    return len(page) > _HEADER_BYTES and bool(page[5] & _LAST_PAGE) and len(page) >= _page_size(page)


def chained_parts(path: Path) -> list[ByteRange]:
    """The files that were joined to make this one, as in a capture of a radio stream. Empty for any other file."""
    head = ByteRange(path, 0, _HEADER_BYTES).read()
    if not head.startswith(_MAGIC) or head[_SERIAL] == _last_page(path)[_SERIAL]:
        return []
    starts, position, was_first = [], 0, False
    with path.open("rb") as file:
        while len(page := file.read(_HEADER_BYTES + 255)) > _HEADER_BYTES and page.startswith(_MAGIC):
            is_first = bool(page[5] & _FIRST_PAGE)  # Streams that play together have their first pages in a row.
            starts += [position] if is_first and not was_first else []
            position, was_first = file.seek(position + _page_size(page)), is_first
    parts = [ByteRange(path, start, stop - start) for start, stop in pairwise([*starts, path.stat().st_size])]
    return parts if len(parts) > 1 else []

"""Assembling a file from parts of others, in flat memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Self

from unhiss.base.atomic import atomic_path


@dataclass(frozen=True)
class ByteRange:
    path: Path
    start: int
    size: int

    @classmethod
    def to_end(cls, path: Path, start: int = 0) -> Self:
        return cls(path, start, path.stat().st_size - start)

    def __len__(self) -> int:
        return max(0, self.size)

    def __bool__(self) -> bool:
        return True  # An empty range is still a place in a file.

    @property
    def stop(self) -> int:
        return self.start + self.size

    def parts(self, size: int = 2**20) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self.start)
            for position in range(0, self.size, size):
                yield file.read(min(size, self.size - position))

    def read(self) -> bytes:
        return b"".join(self.parts())

    def open(self) -> FileIO:
        """As a file of its own."""
        return _RangeFile(self)


class _RangeFile(FileIO):
    def __init__(self, place: ByteRange) -> None:
        super().__init__(place.path)
        self._place, self.name = place, ""
        self.seek(0)

    def tell(self) -> int:
        return super().tell() - self._place.start

    def seek(self, offset: int, whence: int = 0, /) -> int:
        origin = (0, self.tell(), self._place.size)[whence]
        return super().seek(self._place.start + origin + offset) - self._place.start

    def read(self, size: int | None = -1, /) -> bytes:
        left = max(0, self._place.size - self.tell())
        return super().read(left if size is None or size < 0 else min(size, left))


def open_nameless(path: Path) -> FileIO:
    """For a decoder, which would guess the format from a name."""
    file = FileIO(path)
    file.name = ""
    return file


Piece = bytes | ByteRange


def splice(path: Path, pieces: Iterable[Piece]) -> None:
    """Replace `path` by the pieces, which may be parts of itself."""
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        for piece in pieces:
            file.writelines([piece] if isinstance(piece, bytes) else piece.parts())

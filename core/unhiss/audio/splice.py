"""Assembling a file from stretches of others, in flat memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from unhiss.base.atomic import atomic_path


@dataclass(frozen=True)
class Stretch:
    path: Path
    start: int
    size: int

    @classmethod
    def to_end(cls, path: Path, start: int = 0) -> Self:
        return cls(path, start, path.stat().st_size - start)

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


Piece = bytes | Stretch


def splice(path: Path, pieces: Iterable[Piece]) -> None:
    """Replace `path` by the pieces, which may be stretches of itself."""
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        for piece in pieces:
            file.writelines([piece] if isinstance(piece, bytes) else piece.parts())

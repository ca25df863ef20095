"""Where a recipe's names lead."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from unhiss.base.errors import UsageError
from unhiss.batch.sources import Source, walk
from unhiss.methods.catalogue import bundled_headers, load_model
from unhiss.methods.model import Model


class Corpora(Protocol):
    """A data folder, or an owner's corpora and models."""

    def names(self, corpus: str) -> Sequence[str]: ...

    def sources(self, corpus: str, wanted: Callable[[str], bool]) -> Iterable[Source]: ...

    def model(self, name: str) -> Model: ...


@dataclass(frozen=True)
class FolderCorpora:
    root: Path

    def names(self, corpus: str) -> list[str]:
        return [source.name for source in self.sources(corpus, lambda _: True)]

    def sources(self, corpus: str, wanted: Callable[[str], bool]) -> list[Source]:
        if not (self.root / corpus).exists():
            raise UsageError(f"{self.root / corpus}: no such file or folder")
        return [source for source in walk(self.root / corpus) if wanted(source.name)]

    def model(self, name: str) -> Model:
        return load_model(name if name in bundled_headers() else self.root / name)

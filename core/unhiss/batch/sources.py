"""Finding the recordings among files, folders and archives as people make them."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from unhiss.base.errors import InputError, NotAudioError

_AUDIO_EXTENSIONS = frozenset(
    "3g2 3gp aac ac3 aif aifc aiff amr au avi caf flac m4a m4b mka mkv mov mp2 mp3 mp4 oga ogg opus sph w64 wav "  # noqa: SIM905
    "webm wma wmv wv".split()
)
# Matters only for headerless input, where content cannot tell samples from anything else.
_DOCUMENT_EXTENSIONS = frozenset({"csv", "jpg", "json", "log", "md", "pdf", "png", "tsv", "txt", "xml"})
# A dot alone hides nothing here: albums and songs are called "...And Justice for All" or ".38 Special".
_SYSTEM_NAME = re.compile(
    r"""
    \._.* | __macosx | \.ds_store | \.apple(double|db|desktop) | \.spotlight-v100 | \.fseventsd
    | \.temporaryitems | \.documentrevisions-v100 | \.localized
    | thumbs\.db | desktop\.ini | \$recycle\.bin | system\ volume\ information
    | \.trash(es|-[0-9]+)? | \.(trashed|pending)-[0-9]+-.* | \.thumbnails | \.nomedia | \.cache
    | @eadir | \#recycle | \.snapshots? | \.zfs | \.st(versions|folder) | \.dropbox.* | \.sync
    | \.(git|hg|svn|dvc|venv|ipynb_checkpoints)
    | \.unhiss-.*\.part
    """,
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    """Its place in the folder or archive, with forward slashes."""
    named_directly: bool = False

    def is_stray(self, error: InputError) -> bool:
        return not self.named_directly and is_stray(self.name, error)


def _extension(name: str) -> str:
    return PurePosixPath(name).suffix.lower().removeprefix(".")


def is_stray(name: str, error: InputError) -> bool:
    """Whether a file that failed was never meant as a recording, and only lay among them."""
    return isinstance(error, NotAudioError) and _extension(name) not in _AUDIO_EXTENSIONS


def is_clutter(name: str, *, headerless: bool = False) -> bool:
    """Whether a name alone rules a file out: what systems and tools leave behind, and their bins and copies."""
    parts, extension = name.split("/"), _extension(name)
    is_document = extension in _DOCUMENT_EXTENSIONS or (parts[-1].startswith(".") and not extension)
    return any(map(_SYSTEM_NAME.fullmatch, parts)) or (headerless and is_document)


def walk(path: Path) -> Iterator[Source]:
    """The file itself, or all that a folder holds, in a fixed order. Links are followed, but not in circles."""
    if not path.is_dir():
        yield Source(path, path.name, named_directly=True)
        return

    def descend(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[Source]:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            child, name = Path(entry.path), prefix + entry.name
            if not entry.is_dir() or is_clutter(name):
                yield Source(child, name)
            elif (real := child.resolve()) not in above:
                yield from descend(child, f"{name}/", above | {real})

    yield from descend(path, "", frozenset({path.resolve()}))


def stems_for_conversion(names: Iterable[str]) -> list[str]:
    """For each name, a stem to which any extension can be added without meeting another's output.

    Of a.mp3 and a.wma, the second becomes a.wma.flac. Letter case is ignored, as some disks do.
    """
    paths = [PurePosixPath(name) for name in names]
    users: dict[str, int] = {}
    for path in paths:
        key = str(path.with_suffix("")).casefold()
        users[key] = users.get(key, 0) + 1
    stems = []
    for path in paths:
        stem = path.with_suffix("")
        if users[str(stem).casefold()] > 1:
            stem = path
            while str(stem).casefold() in users:
                stem = stem.with_name(f"{stem.name}_")
            users[str(stem).casefold()] = 0
        stems.append(stem.name)
    return stems

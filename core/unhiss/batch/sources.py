"""Finding the recordings among files, folders and archives as people make them."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, replace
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
    problem: str | None = None
    """Why it cannot be read, if that is known already."""

    def check_readable(self) -> None:
        if self.problem:
            raise InputError(self.problem)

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
    """The file itself, or all that a folder holds, in a fixed order. Links are followed, but not in circles.

    What cannot be read comes with its problem, so that it fails alone.
    """
    stack = [(path, "", frozenset[str]())]
    while stack:
        place, name, above = stack.pop()
        source = Source(place, name or path.name, named_directly=not name)
        try:
            status = place.stat()
            if name and is_clutter(name):
                yield source
            elif not stat.S_ISDIR(status.st_mode):
                if stat.S_ISREG(status.st_mode):
                    place.open("rb").close()
                yield source
            elif (real := os.path.realpath(place)) not in above:
                inside = above | {real}
                children = sorted(place.iterdir(), key=lambda child: child.name, reverse=True)
                stack += [(child, f"{name}/{child.name}".removeprefix("/"), inside) for child in children]
        except OSError as error:
            yield replace(source, problem=f"cannot be read: {error.strerror}")

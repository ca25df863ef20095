"""Finding the recordings among files, folders and archives as people make them."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from unhiss.base.errors import InputError, NotAudioError, UnhissError
from unhiss.batch.storage import is_url

_AUDIO_EXTENSIONS = frozenset(
    "3g2 3gp aac ac3 aif aifc aiff amr au avi caf flac m4a m4b mka mkv mov mp2 mp3 mp4 oga ogg opus sph w64 wav "  # noqa: SIM905
    "webm wma wmv wv".split()
)
_ZIPPED_DOCUMENT_EXTENSIONS = frozenset(
    "docm docx dotx epub key numbers odg odp ods odt pages pptx xlsb xlsm xlsx xps".split()  # noqa: SIM905
)
# Matters only for headerless input, where content cannot tell samples from anything else.
_DOCUMENT_EXTENSIONS = frozenset({"csv", "jpg", "json", "log", "md", "pdf", "png", "tsv", "txt", "xml"})
_DOCUMENT_EXTENSIONS |= _ZIPPED_DOCUMENT_EXTENSIONS
# A dot alone hides nothing here: albums and songs are called "...And Justice for All" or ".38 Special".
_SYSTEM_NAME = re.compile(
    r"""
    \._.* | __macosx | \.ds_store | \.apple(double|db|desktop) | \.spotlight-v100 | \.fseventsd
    | \.temporaryitems | \.documentrevisions-v100 | \.localized
    | thumbs\.db | desktop\.ini | \$recycle\.bin | system\ volume\ information
    | \.trash(es|-[0-9]+)? | \.(trashed|pending)-[0-9]+-.* | \.thumbnails | \.nomedia | \.cache
    | @eadir | \#recycle | \.snapshots? | \.zfs | \.st(versions|folder) | \.dropbox.* | \.sync
    | \.(git|hg|svn|dvc|venv|ipynb_checkpoints)
    | \.unhiss-(.*\.part|done)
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
    origin: str = ""
    """Where it lies, whatever the current folder: a path, a URL, or an archive's path and its name there."""
    stamp: str = ""
    """Changes whenever its content does."""
    size: int = 0
    is_packed: bool = False

    @property
    def address(self) -> str:
        """As the user would write it."""
        return self.origin if self.is_packed or is_url(self.origin) else str(self.path)

    def check_readable(self) -> None:
        if self.problem:
            raise InputError(self.problem)

    def is_stray(self, error: InputError) -> bool:
        return not self.named_directly and is_stray(self.name, error)


def explained(error: Exception, source: Source) -> str:
    match error:
        case UnhissError():
            return str(error)
        case MemoryError():
            return "out of memory; clean fewer files at once"
        case OSError(strerror=str(cause)):
            return f"cannot be read: {cause}" if str(error.filename) == str(source.path) else cause
    return f"unexpected {error!r}; this is a fault in unhiss, so please report it"


def _extension(name: str) -> str:
    stem, _, extension = name.rpartition("/")[2].rpartition(".")
    return extension.lower() if stem else ""


def has_audio_extension(name: str) -> bool:
    return _extension(name) in _AUDIO_EXTENSIONS


def is_zipped_document(name: str) -> bool:
    return _extension(name) in _ZIPPED_DOCUMENT_EXTENSIONS


def is_stray(name: str, error: InputError) -> bool:
    """Whether a file that failed was never meant as a recording, and only lay among them."""
    return isinstance(error, NotAudioError) and not has_audio_extension(name)


def is_clutter(name: str, *, headerless: bool = False) -> bool:
    """Whether a name alone rules a file out: what systems and tools leave behind, and their bins and copies."""
    return any(map(_SYSTEM_NAME.fullmatch, name.split("/"))) or (headerless and is_document(name))


def is_document(name: str) -> bool:
    extension = _extension(name)
    return extension in _DOCUMENT_EXTENSIONS or (not extension and name.rpartition("/")[2].startswith("."))


def is_ours(name: str) -> bool:
    """Whether a file's own name is that of a folder's records, or of work under way."""
    return name.startswith(".unhiss-")


def stamp_of(status: os.stat_result) -> str:
    """The last time cannot be set back, so no change of content goes unseen."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def walk(path: Path) -> Iterator[Source]:
    """The file itself, or all that a folder holds, in a fixed order. Links are followed, but not in circles.

    What cannot be read comes with its problem, so that it fails alone.
    """
    home = os.path.realpath(path.parent)
    stack = [(path, "", os.path.join(home, path.name), frozenset[str]())]
    while stack:
        place, name, origin, above = stack.pop()
        try:
            status = os.stat(origin)
            if not stat.S_ISDIR(status.st_mode) or (name and is_clutter(name)):
                if stat.S_ISREG(status.st_mode) and not (os.access(origin, os.R_OK) or (name and is_clutter(name))):
                    place.open("rb").close()  # For the reason.
                yield Source(place, name or path.name, not name, None, origin, stamp_of(status), status.st_size)
            elif (real := os.path.realpath(origin)) not in above:
                inside, start, real_start = above | {real}, f"{name}/" if name else "", os.path.join(real, "")
                children = sorted((child for child in os.listdir(real) if not is_ours(child)), reverse=True)
                stack += [(place / child, start + child, real_start + child, inside) for child in children]
        except OSError as error:
            yield Source(place, name or path.name, not name, f"cannot be read: {error.strerror}", origin)

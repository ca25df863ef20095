"""The names of results. The command and the service both get them here, so they agree."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from unhiss.batch.sources import is_clutter


def split_extension(name: str) -> tuple[str, str]:
    """As pathlib does, at a tenth of the cost."""
    dot = name.rfind(".")
    inside = max(name.rfind("/"), name.rfind(os.sep)) + 1 < dot < len(name) - 1
    return (name[:dot], name[dot:]) if inside else (name, "")


def is_text(name: str) -> bool:
    """A name on a disk may have bytes that are not UTF-8, which no database or JSON takes."""
    return not re.search("[\ud800-\udfff]", name)


def safe_name(name: str) -> str:
    """A path with forward slashes and no control characters, that cannot leave its folder on any system."""
    name = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "_", unicodedata.normalize("NFC", name))
    parts = re.split(r"[/\\]", re.sub(r"^[/\\]{2}\?[/\\]", "", name))  # The prefix of Windows's long paths.
    name = "/".join(part for part in parts if not re.fullmatch(r"\.{0,2}|[A-Za-z]:", part))
    return re.sub(r"^([A-Za-z]):", r"\1_", name) or "unnamed"  # To Windows, C:a.wav is on another drive too.


class UniqueNames:
    """Gives out names that differ in more than letter case, which some disks ignore."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._last_numbers = dict.fromkeys(map(str.casefold, taken), 1)

    def take(self, name: str) -> str:
        """`name`, numbered if need be."""
        wanted, path = name.casefold(), PurePosixPath(name)
        while name.casefold() in self._last_numbers:
            self._last_numbers[wanted] += 1  # Counting on from the last time keeps many equal names linear.
            name = str(path.with_stem(f"{path.stem} ({self._last_numbers[wanted]})"))
        self._last_numbers[name.casefold()] = 1
        return name


def longer_stems(names: Iterable[str]) -> dict[str, str]:
    """For the names whose own stem, given a new extension, could meet another's result: a stem that cannot.

    Of a.mp3 and a.wma, the second becomes a.wma.flac. A transcript such as a.txt does not lengthen a.wma.
    """
    stems = {name: split_extension(name)[0].casefold() for name in names}
    documents = {name for name in stems if is_clutter(name, headerless=True)}
    users = Counter(stem for name, stem in stems.items() if name not in documents)
    unique = UniqueNames(users)
    shared = (name for name, stem in stems.items() if users[stem] > 1 and name not in documents)
    # A document is hardly ever audio, so it comes last.
    return {name: PurePosixPath(unique.take(name)).name for name in (*shared, *sorted(documents))}

"""Telling who speaks in each file of a corpus, from where the file lies."""

import re
from collections.abc import Iterable, Sequence

_FEWEST_NAMED = 3  # Two beginnings of names are as likely to be "train" and "test".


def unwrapped(names: Sequence[str]) -> Sequence[str]:
    """The names beneath any folders that hold the whole corpus."""
    while len({name.partition("/")[0] for name in names}) == 1 and all("/" in name for name in names):
        names = [name.partition("/")[2] for name in names]
    return names


def find_speakers(names: Iterable[str]) -> dict[str, str]:
    """Each file's top folder, beneath any folders that wrap the whole corpus.

    Loose files go by how their names begin, as in p232_001.wav. Where that tells nothing, each is its own speaker.
    """
    listed = list(names)
    paths = {name: inner.split("/") for name, inner in zip(listed, unwrapped(listed), strict=True)}
    speakers = {name: parts[0] for name, parts in paths.items()}
    loose = {name: re.split(r"(?<=.)[-_]", parts[0])[0] for name, parts in paths.items() if len(parts) == 1}
    return speakers | loose if _FEWEST_NAMED <= len(set(loose.values())) <= len(loose) / 2 else speakers

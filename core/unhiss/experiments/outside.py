"""Another program's part in an experiment: it is given the mixtures as files, and its outputs are read back."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import soundfile

from unhiss.audio.blocks import mono, resampled, sliced
from unhiss.audio.reader import open_audio
from unhiss.base.arrays import Floats
from unhiss.base.atomic import atomic_path
from unhiss.base.errors import InputError, naming
from unhiss.base.settings import Limits
from unhiss.batch.sources import is_clutter
from unhiss.experiments.corpora import Corpora
from unhiss.training.corpus import some_of

_MARK = re.compile(r"dB_\d{4}_[0-9a-f]{10}")
_SHORTEST_SHARE = 0.9
_LONGEST_SECONDS = 35  # A clip and a delay.


def mixture_name(noise: str, snr_db: float, number: int, digest: str) -> str:
    """The digest keeps an output for other mixtures from being scored as this one's."""
    label = re.sub(r"[^A-Za-z0-9]+", "-", noise).strip("-")[:40] or "noise"
    return f"{label}_{snr_db:g}dB_{number:04}_{digest[:10]}.wav"


def is_mixture(path: Path) -> bool:
    return path.stem.endswith(_mark_of(path.name) or "/")


def write_clip(path: Path, samples: Floats, rate: int) -> None:
    with atomic_path(path) as scratch:
        soundfile.write(scratch, samples, rate, "FLOAT", format="WAV")


def _mark_of(name: str) -> str | None:
    found = _MARK.search(name.rpartition("/")[2])
    return found[0] if found else None


class Outputs:
    """A program may change the format and the rate, and add to each name, as many do. It may leave none out."""

    def __init__(
        self, corpora: Corpora, place: str, mixtures: Sequence[str], store: IO[bytes], rate: int, limits: Limits
    ) -> None:
        marks, files = {_mark_of(name) for name in mixtures}, dict[str | None, str]()
        for name in corpora.names(place):
            mark = _mark_of(name)
            if mark in marks and not is_clutter(name, headerless=True) and files.setdefault(mark, name) != name:
                raise InputError(f"{files[mark]} and {name} are outputs for the same mixture")
        if missing := [name for name in mixtures if _mark_of(name) not in files]:
            raise InputError(
                f"{len(missing)} of the {len(mixtures)} outputs are missing from {place} ({some_of(missing)}); "
                "have the mixtures written again if the recipe or its data have changed"
            )
        self._store, self._places = store, dict[str | None, tuple[int, int]]()
        for source in corpora.sources(place, set(files.values()).__contains__):
            with naming(source.name):
                source.check_readable()
                with open_audio(source.path, limits=limits) as reader:
                    blocks = resampled(map(mono, reader.blocks()), reader.info.rate, rate)
                    data = b"".join(
                        each.astype(np.float32).tobytes() for each in sliced(blocks, 0, _LONGEST_SECONDS * rate)
                    )
            self._places[_mark_of(source.name)] = store.seek(0, os.SEEK_END), len(data)
            self._store.write(data)

    def read(self, mixture: str, length: int) -> Floats:
        start, size = self._places[_mark_of(mixture)]
        self._store.seek(start)
        samples = np.frombuffer(self._store.read(size), np.float32)
        if len(samples) < _SHORTEST_SHARE * length:
            raise InputError(f"the output for {mixture} has only {len(samples) / length:.0%} of its length")
        return samples

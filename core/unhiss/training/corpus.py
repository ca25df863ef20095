"""Training audio, decoded once to a scratch file, so that any stretch can be read quickly in flat memory."""

import hashlib
import math
import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from pathlib import PurePosixPath
from typing import IO, Self

import numpy as np

from unhiss.audio.blocks import mono, resampled
from unhiss.audio.reader import open_audio
from unhiss.base.arrays import Floats, Samples
from unhiss.base.errors import InputError
from unhiss.base.settings import Limits
from unhiss.batch.sources import Source, is_clutter

_STORED = np.dtype(np.float32)
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT_GROUPS = 12
_FEWEST_GROUPS = 8  # With fewer speakers or noises, none can be spared whole.
_SHORTEST_SECONDS = 0.1
_SHORTEST_HELD_OUT_SECONDS = 0.5
_LISTED_FAILURES = 5
_SEEKING = threading.Lock()  # Threads that mix examples share the position in a scratch file.


@dataclass(frozen=True)
class Recording:
    name: str
    start: int
    length: int
    rms: float
    digest: bytes = b""
    """Of the whole file's samples."""
    offset: int = 0
    """Where this part begins in its file."""
    top_hz: float = math.inf
    """Half the rate of its file."""

    def part(self, start: int, stop: int) -> Self:
        return replace(self, start=self.start + start, offset=self.offset + start, length=stop - start)

    @property
    def folder(self) -> str:
        return str(PurePosixPath(self.name).parent)


@dataclass(frozen=True)
class Corpus:
    """Mono recordings at one rate. Each is read at an RMS of 1."""

    store: IO[bytes]
    rate: int
    recordings: Sequence[Recording]
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _ends(self) -> Floats:
        return np.cumsum([each.length for each in self.recordings], dtype=np.float64)

    @property
    def digest(self) -> str:
        parts = (b"%b%d+%d;" % (each.digest, each.offset, each.length) for each in self.recordings)
        return hashlib.sha256(b"".join(parts)).hexdigest()

    @property
    def seconds(self) -> float:
        return float(self._ends[-1]) / self.rate if self.recordings else 0

    def read(self, recording: Recording, start: int = 0, length: int | None = None) -> Floats:
        length = recording.length - start if length is None else min(length, recording.length - start)
        with _SEEKING:
            self.store.seek((recording.start + start) * _STORED.itemsize)
            data = self.store.read(length * _STORED.itemsize)
        return np.frombuffer(data, _STORED) / np.float32(recording.rms)

    def pick(self, rng: np.random.Generator) -> Recording:
        """A recording, with a chance that follows its length."""
        return self.recordings[int(np.searchsorted(self._ends, rng.uniform(0, self._ends[-1]), side="right"))]

    def excerpt(self, recording: Recording, length: int, rng: np.random.Generator) -> Floats:
        """A random stretch of `length`, or the whole recording if it is shorter."""
        return self.read(recording, int(rng.integers(max(1, recording.length - length + 1))), length)

    def subset(self, recordings: Iterable[Recording]) -> Self:
        return replace(self, recordings=list(recordings))

    def between(self, start_seconds: float, end_seconds: float) -> list[Recording]:
        """That stretch of all the recordings laid end to end."""
        start, stop, parts = round(start_seconds * self.rate), round(end_seconds * self.rate), []
        for each in self.recordings:
            if min(stop, each.length) - max(start, 0) >= _SHORTEST_SECONDS * self.rate:
                parts.append(each.part(max(start, 0), min(stop, each.length)))
            start, stop = start - each.length, stop - each.length
        return parts

    def split(self) -> tuple[Self, Self]:
        """A part to train on, and a part for validation that shares no sample with it and may be empty.

        Whole folders are held out if there are enough, since corpora keep a speaker to a folder. Failing
        that whole files are, and failing that the end of each file.
        """
        for group_of in (attrgetter("folder"), attrgetter("name")):
            # By hash and not by seed, so that fine-tuning holds out what the first training did.
            groups = sorted({group_of(each) for each in self.recordings}, key=_hash)
            if len(groups) >= _FEWEST_GROUPS:
                unheard = set(groups[: min(_MOST_HELD_OUT_GROUPS, round(_HELD_OUT_SHARE * len(groups)))])
                held_out = self.subset(each for each in self.recordings if group_of(each) in unheard)
                if held_out.seconds <= 3 * _HELD_OUT_SHARE * self.seconds:
                    return self.subset(each for each in self.recordings if group_of(each) not in unheard), held_out
        heads, tails = [], []
        for each in self.recordings:
            tail = round(_HELD_OUT_SHARE * each.length)
            tail *= tail >= _SHORTEST_HELD_OUT_SECONDS * self.rate
            heads.append(each.part(0, each.length - tail))
            tails += [each.part(each.length - tail, each.length)] if tail else []
        return self.subset(heads), self.subset(tails)


def _hash(name: str) -> bytes:
    return hashlib.sha256(os.fsencode(name)).digest()


def append_recording(store: IO[bytes], name: str, blocks: Iterable[Samples], rate: int, new_rate: int) -> Recording:
    start, length, sounding, energy = store.seek(0, os.SEEK_END) // _STORED.itemsize, 0, 0, 0.0
    digest = hashlib.sha256()
    for block in resampled(map(mono, blocks), rate, new_rate):
        store.write(data := block.astype(_STORED).tobytes())
        digest.update(data)
        length, sounding = length + len(block), sounding + int(np.count_nonzero(block))
        energy += float(np.var(block, dtype=np.float64)) * len(block)
    store.flush()
    if length < _SHORTEST_SECONDS * new_rate:
        raise InputError(f"the recording is shorter than {_SHORTEST_SECONDS} s")
    if energy < 1e-20 * length:
        raise InputError("the recording is silent")
    return Recording(name, start, length, (energy / sounding) ** 0.5, digest=digest.digest(), top_hz=rate / 2)


def load_corpus(sources: Iterable[Source], store: IO[bytes], rate: int, kind: str, limits: Limits) -> Corpus:
    """Append the recordings to `store`. Files that cannot be used are left out, and named in the notes."""
    recordings, failures = [], []
    for source in sources:
        if is_clutter(source.name) and not source.named_directly:
            continue
        try:
            source.check_readable()
            with open_audio(source.path, limits=limits) as reader:
                recordings.append(append_recording(store, source.name, reader.blocks(), reader.info.rate, rate))
        except InputError as error:
            failures += [] if source.is_stray(error) else [f"{source.name}: {error}"]
    causes = "; ".join(failures[:_LISTED_FAILURES]) + ("; and more" if len(failures) > _LISTED_FAILURES else "")
    if not recordings:
        raise InputError(f"the {kind} corpus holds no usable audio" + (f" ({causes})" if causes else ""))
    notes = [f"{len(failures)} of the {kind} files could not be used ({causes})"] if failures else []
    return Corpus(store, rate, recordings, notes)

"""Training audio, decoded once to a scratch file, so that any stretch can be read quickly in flat memory."""

import hashlib
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import PurePosixPath
from typing import IO, Self

import numpy as np
import soxr

from unhiss.audio.blocks import mono, resampled
from unhiss.audio.reader import open_audio
from unhiss.base.arrays import Floats, Samples
from unhiss.base.errors import InputError
from unhiss.base.settings import Limits
from unhiss.batch.sources import Source, is_clutter
from unhiss.training.speakers import find_speakers

_STORED = np.dtype(np.float32)
_LOWEST_STORED_HZ = 16_000  # Narrow speech is mixed at this rate.
_RESAMPLER_REACH = 256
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
    stored: tuple[int, int] | None = None
    """The rate and the length of its file in the store, if that is narrower than the corpus and so smaller."""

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

    def stored_rate(self, recording: Recording) -> int:
        return recording.stored[0] if recording.stored else self.rate

    def read(self, recording: Recording, start: int = 0, length: int | None = None, rate: int | None = None) -> Floats:
        """`start` and `length` count at the corpus's rate, whatever the `rate` of the result."""
        length = recording.length - start if length is None else min(length, recording.length - start)
        rate, stored_rate = rate or self.rate, self.stored_rate(recording)
        first, count = (each * rate // self.rate for each in (recording.offset + start, length))
        base, end = recording.start - recording.offset, (recording.offset + recording.length) * stored_rate // self.rate
        if rate == stored_rate:
            return self._fetch(base + first, count) / np.float32(recording.rms)
        # Begin where the two rates share a sample, so that every read of a stretch agrees.
        step, stored_step = (each // math.gcd(rate, stored_rate) for each in (rate, stored_rate))
        steps = max(0, first - _RESAMPLER_REACH) // step
        stop = min(
            recording.stored[1] if recording.stored else end, (first + count + _RESAMPLER_REACH) * stored_step // step
        )
        near = self._fetch(base + steps * stored_step, stop - steps * stored_step)
        samples: Floats = soxr.resample(near, stored_rate, rate)[first - steps * step :][:count]
        return np.pad(samples, (0, count - len(samples))) / np.float32(recording.rms)

    def _fetch(self, place: int, count: int) -> Floats:
        offset, size = place * _STORED.itemsize, count * _STORED.itemsize
        if hasattr(os, "pread"):  # No lock would keep forked mixers from moving each other's position.
            return np.frombuffer(os.pread(self.store.fileno(), size, offset), _STORED)
        with _SEEKING:
            self.store.seek(offset)
            return np.frombuffer(self.store.read(size), _STORED)

    def add(self, name: str, samples: Floats, rate: int, top_hz: float = math.inf) -> list[Recording]:
        """Put mono samples in the store. Gives their recording, or none if they are too short or silent."""
        try:
            recording = append_recording(self.store, name, [samples[:, None]], rate, self.rate)
        except InputError:
            return []
        return [replace(recording, top_hz=min(top_hz, recording.top_hz))]

    def pieces(self, seconds: float, most_seconds: float = math.inf) -> list[Recording]:
        """The recordings cut evenly to that length at most. Of too many, some from all over the corpus."""
        pieces = []
        for each in self.recordings:
            edges = np.linspace(0, each.length, math.ceil(each.length / (seconds * self.rate)) + 1, dtype=int)
            pieces += [each.part(int(first), int(last)) for first, last in pairwise(edges)]
        count = math.ceil(len(pieces) * min(1, most_seconds / self.seconds)) if pieces else 0
        return [pieces[number * len(pieces) // count] for number in range(count)]

    def draw(self, rng: np.random.Generator) -> int:
        """A recording's place in the list, with a chance that follows its length."""
        return int(np.searchsorted(self._ends, rng.uniform(0, self._ends[-1]), side="right"))

    def pick(self, rng: np.random.Generator) -> Recording:
        return self.recordings[self.draw(rng)]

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

    def split(self, share: float = _HELD_OUT_SHARE) -> tuple[Self, Self]:
        """A part to train on, and a part for validation that shares no sample with it and may be empty.

        Whole speakers are held out if there are enough. Failing that whole folders are, then whole files, and last
        the end of each file.
        """
        speakers = find_speakers(each.name for each in self.recordings)
        groupings: list[Callable[[Recording], str]] = [lambda r: speakers[r.name], lambda r: r.folder, lambda r: r.name]
        for group_of in groupings:
            # By hash and not by seed, so that fine-tuning holds out what the first training did.
            groups = sorted({group_of(each) for each in self.recordings}, key=_hash)
            if len(groups) >= _FEWEST_GROUPS:
                unheard = set(groups[: min(_MOST_HELD_OUT_GROUPS, round(share * len(groups)))])
                held_out = self.subset(each for each in self.recordings if group_of(each) in unheard)
                if held_out.seconds <= 3 * share * self.seconds:
                    return self.subset(each for each in self.recordings if group_of(each) not in unheard), held_out
        heads, tails = [], []
        for each in self.recordings:
            tail = round(share * each.length)
            tail *= tail >= _SHORTEST_HELD_OUT_SECONDS * self.rate
            heads.append(each.part(0, each.length - tail))
            tails += [each.part(each.length - tail, each.length)] if tail else []
        return self.subset(heads), self.subset(tails)


def _hash(name: str) -> bytes:
    return hashlib.sha256(os.fsencode(name)).digest()


def append_recording(store: IO[bytes], name: str, blocks: Iterable[Samples], rate: int, new_rate: int) -> Recording:
    start, length, sounding, energy = store.seek(0, os.SEEK_END) // _STORED.itemsize, 0, 0, 0.0
    digest, stored_rate = hashlib.sha256(), min(new_rate, max(rate, _LOWEST_STORED_HZ))
    for block in resampled(map(mono, blocks), rate, stored_rate):
        store.seek(0, os.SEEK_END)  # The blocks may be made from what is read elsewhere in the store.
        store.write(data := block.astype(_STORED).tobytes())
        digest.update(data)
        length, sounding = length + len(block), sounding + int(np.count_nonzero(block))
        energy += float(np.var(block, dtype=np.float64)) * len(block)
    store.flush()
    if length < _SHORTEST_SECONDS * stored_rate:
        raise InputError(f"the recording is shorter than {_SHORTEST_SECONDS} s")
    if energy < 1e-20 * length:
        raise InputError("the recording is silent")
    stored, level = (stored_rate, length) if stored_rate < new_rate else None, (energy / sounding) ** 0.5
    return Recording(name, start, length * new_rate // stored_rate, level, digest.digest(), 0, rate / 2, stored)


def some_of(causes: Sequence[str]) -> str:
    return "; ".join(causes[:_LISTED_FAILURES]) + ("; and more" if len(causes) > _LISTED_FAILURES else "")


class CorpusReader:
    """Appends recordings to a store. It stops at the first usable one, so that every corpus can be tried at once."""

    def __init__(self, sources: Iterable[Source], store: IO[bytes], rate: int, kind: str, limits: Limits) -> None:
        self._store, self._rate, self._kind, self._failures = store, rate, kind, list[str]()
        self._rest = self._usable(sources, limits)
        self._first = list(islice(self._rest, 1))
        if not self._first:
            causes = f" ({some_of(self._failures)})" if self._failures else ""
            raise InputError(f"the {kind} corpus holds no usable audio{causes}")

    def _usable(self, sources: Iterable[Source], limits: Limits) -> Iterator[Recording]:
        for source in sources:
            if is_clutter(source.name) and not source.named_directly:
                continue
            try:
                source.check_readable()
                with open_audio(source.path, limits=limits) as reader:
                    found = append_recording(self._store, source.name, reader.blocks(), reader.info.rate, self._rate)
            except InputError as error:
                self._failures += [] if source.is_stray(error) else [f"{source.name}: {error}"]
            else:
                yield found

    def finish(self) -> Corpus:
        """Files that cannot be used are left out, and named in the notes."""
        recordings, failures = list(chain(self._first, self._rest)), self._failures
        notes = [f"{len(failures)} of the {self._kind} files could not be used ({some_of(failures)})"]
        return Corpus(self._store, self._rate, recordings, notes if failures else [])


def load_corpus(sources: Iterable[Source], store: IO[bytes], rate: int, kind: str, limits: Limits) -> Corpus:
    return CorpusReader(sources, store, rate, kind, limits).finish()

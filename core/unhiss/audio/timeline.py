"""Putting decoded frames where their timestamps say, so that a sample's number tells its time.

Timestamps also jitter, by rounding or by a recorder's scheduling, and that must leave the samples alone. So the sound
is moved only as far as all the coming frames agree. A sudden move adds silence or drops samples. A creeping one, which
is a clock that drifts, is resampled away.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import soxr

from unhiss.audio.info import BLOCK_SAMPLES
from unhiss.base.arrays import Samples

AGREEING_FRAMES = 24
_TOLERANCE_SECONDS = 0.002
_SUDDEN_SECONDS = (0.004, 0.02)  # A move past this is sudden: the first for steady timestamps, the second at most.
_FIRST_FRAME_SECONDS = 0.1  # By how much a first timestamp may be wrong.
_NEW_CLOCK_SECONDS = (-1, 6 * 3600)  # A move beyond these is no gap or overlap, as between two joined streams.
_LAST_GAP_SECONDS = 600  # With too few frames left to agree, more than this is a damaged timestamp.
_RESAMPLER_CONTEXT = 512


class Frame(NamedTuple):
    samples: Samples
    seconds: float | None
    """When it starts, if that is stated."""


def _origins(frames: Iterable[Frame], rate: int) -> Iterator[tuple[Samples, float | None]]:
    """When the stream would have started, going by each frame's timestamp and the samples before it."""
    position, previous = 0, None
    for samples, seconds in frames:
        # Some writers give many frames one timestamp.
        yield samples, None if seconds is None or seconds == previous else seconds - position / rate
        position, previous = position + len(samples), seconds


def starting_time(frames: Sequence[Frame], rate: int) -> float | None:
    """When the first of these frames starts, by its own timestamp unless all the others disagree a little."""
    origins = [origin for _, origin in _origins(frames, rate) if origin is not None]
    if len(origins) < 2:
        return next(iter(origins), None)
    agreed = min(max(origins[0], min(origins[1:])), max(origins[1:]))
    return agreed if _TOLERANCE_SECONDS < abs(agreed - origins[0]) < _FIRST_FRAME_SECONDS else origins[0]


class Timeline:
    """The counts are in samples, and complete once `blocks` has ended."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self.filled = self.dropped = self.stretched = 0

    def blocks(self, frames: Iterable[Frame]) -> Iterator[Samples]:
        """The frames as one stream, which starts at their `starting_time`."""
        before, held, extra = None, None, 0
        for block, next_extra in self._gathered(self._moves(iter(frames))):
            if held is not None:
                yield _stretched(before, held, block, extra) if extra else held
            before, held, extra = held, block, next_extra
        if held is not None:
            yield _stretched(before, held, None, extra) if extra else held

    def _gathered(self, moves: Iterable[tuple[Samples, int, bool]]) -> Iterator[tuple[Samples, int]]:
        """Blocks of about a second, each with the samples that resampling must add to it."""
        held: list[Samples] = []
        length = extra = to_drop = 0
        for samples, move, sudden in moves:
            parts: Iterable[Samples] = (samples,)
            if move or to_drop:
                extra += 0 if sudden else move
                to_drop -= move if sudden else 0
                gap, cut = max(0, -to_drop), min(max(0, to_drop), len(samples))
                to_drop += gap - cut
                self.filled, self.dropped = self.filled + gap, self.dropped + cut
                parts = chain(_silence(gap, samples), (samples[cut:],))
            for part in parts:
                held.append(part)
                length += len(part)
                if length >= min(self._rate, BLOCK_SAMPLES):
                    yield self._block(held, length, extra)
                    held, length, extra = [], 0, 0
        if length:
            yield self._block(held, length, extra)

    def _block(self, parts: list[Samples], length: int, extra: int) -> tuple[Samples, int]:
        extra = extra if abs(extra) < length / 4 else 0  # Only the last, short block can be asked for more.
        self.stretched += extra
        return np.concatenate(parts), extra

    def _moves(self, frames: Iterator[Frame]) -> Iterator[tuple[Samples, int, bool]]:
        """Each frame, how much later it lies than the one before it ends, and whether that is sudden."""
        rate, first = self._rate, list(islice(frames, AGREEING_FRAMES))
        start = starting_time(first, rate) or 0
        # By how many samples each timestamp is later than the count of the samples before it.
        lags = (
            (samples, None if origin is None else round((origin - start) * rate))
            for samples, origin in _origins(chain(first, frames), rate)
        )
        coming = deque(islice(lags, AGREEING_FRAMES))
        tolerance, followed, jitter = _TOLERANCE_SECONDS * rate, 0, 0.0
        while coming:
            samples, lag = coming.popleft()
            coming.extend(islice(lags, 1))
            move, sudden = 0, False
            if lag is not None and abs(lag - followed) > tolerance:
                others = [each - followed for _, each in coming if each is not None]
                move = max(0, min([lag - followed, *others])) + min(0, max([lag - followed, *others]))
                near_the_end = len(coming) < AGREEING_FRAMES
                if abs(move) <= tolerance + jitter * near_the_end or (near_the_end and move > _LAST_GAP_SECONDS * rate):
                    move = 0
                followed += move
                low, high = (each * rate for each in _SUDDEN_SECONDS)
                sudden = abs(move) > max(min(low + jitter, high), len(samples) / 50)
                jitter = max(0.99 * jitter, abs(lag - followed))
                if move and not sudden:
                    tolerance = 0  # Follow a drift closely, so that the pitch stays even.
                if not _NEW_CLOCK_SECONDS[0] < move / rate < _NEW_CLOCK_SECONDS[1]:
                    move = 0
            yield samples, move, sudden


def _silence(length: int, like: Samples) -> Iterator[Samples]:
    for start in range(0, length, BLOCK_SAMPLES):
        yield np.zeros((min(BLOCK_SAMPLES, length - start), like.shape[1]), like.dtype)


def _stretched(before: Samples | None, block: Samples, after: Samples | None, extra: int) -> Samples:
    """`block` with `extra` more samples, meeting its neighbours with no step."""
    # With a whole block's length before it, the block starts on a sample at both rates.
    lead = np.zeros_like(block)
    if before is not None:
        context = min(_RESAMPLER_CONTEXT, len(before), len(block))
        lead[-context:] = before[-context:]
    padded = np.concatenate([lead, block, lead[:1] if after is None else after[:_RESAMPLER_CONTEXT]])
    length = len(block) + extra
    resampled: Samples = soxr.resample(padded, len(block), length)[length : 2 * length]
    return resampled

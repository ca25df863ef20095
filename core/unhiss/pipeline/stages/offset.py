"""Taking out a DC offset, which a method would take for the recording's level and so miss quiet speech."""

import numpy as np
from numpy.typing import NDArray

from unhiss.audio.level import TINY, moving_sum, runs, silences
from unhiss.base.arrays import Floats, Samples
from unhiss.pipeline.stage import Chunk, Stage

STEP_SECONDS = 0.02
RADIUS = 25  # In steps. A mean over a second follows an offset that settles, and leaves all that can be heard.
CHANCE = 0.03  # Of the level. Any sound has a mean this small, and is left as it is.


class RemoveOffset(Stage):
    def __init__(self, rate: int) -> None:
        self._rate, self._step = rate, round(STEP_SECONDS * rate)
        self.margin = (RADIUS + 2) * self._step

    def process(self, chunk: Chunk) -> Samples:
        samples, step = chunk.samples, self._step
        starts = np.arange(-(chunk.position % step), len(samples), step)  # On one grid, wherever a chunk begins.
        centred = samples
        for number, channel in enumerate(samples.T):
            quiet = silences(channel, self._rate)
            edges = _offsets(channel, np.maximum(starts, 0), quiet)
            for first, last in runs((edges[:-1] != 0) | (edges[1:] != 0)):
                centred = samples.copy() if centred is samples else centred
                ramps = np.diff(edges[first : last + 1])[:, None] * (np.arange(step, dtype=edges.dtype) / step)
                ramps += edges[first:last, None]
                part = centred[max(0, starts[first]) : starts[first] + ramps.size, number]
                part -= ramps.ravel()[max(0, -starts[first]) :][: len(part)]
            for start, stop in quiet if edges.any() else ():
                centred[start:stop, number] = 0
        return centred[chunk.keep]


def _offsets(signal: Floats, starts: NDArray[np.intp], quiet: NDArray[np.intp]) -> Floats:
    """At each edge of a step, from the steps around it."""
    counts = np.diff(starts, append=len(signal))
    if len(quiet):  # Digital silence has no offset, and says nothing of the one beside it.
        sounding = np.ones(len(signal), np.int8)
        for start, stop in quiet:
            sounding[start:stop] = 0
        counts = np.add.reduceat(sounding, starts, dtype=np.int64)
    sums = np.add.reduceat(signal, starts)
    spreads = np.square(signal[starts] - sums / np.maximum(counts, 1))  # One sample a step tells the level.
    totals = np.pad(np.stack([sums, counts * spreads, counts], axis=1), [(RADIUS, RADIUS), (0, 0)])
    around = moving_sum(totals, 2 * RADIUS).T
    mean, power = around[:2] / np.maximum(around[2], 1)
    offsets: Floats = (mean * np.maximum(0, 1 - CHANCE**2 * power / (mean**2 + TINY))).astype(signal.dtype)
    return offsets

"""Taking out a DC offset, which a method would take for the recording's level and so miss quiet speech."""

import numpy as np

from unhiss.audio.level import moving_sum, silences
from unhiss.base.arrays import Floats, Samples
from unhiss.pipeline.stage import Chunk, Stage

_STEP_SECONDS = 0.02
_RADIUS = 25  # In steps. A mean over a second follows an offset that settles, and leaves all that can be heard.


class RemoveOffset(Stage):
    def __init__(self, rate: int) -> None:
        self._rate, self._step = rate, round(_STEP_SECONDS * rate)
        self.margin = (_RADIUS + 2) * self._step

    def process(self, chunk: Chunk) -> Samples:
        lead = chunk.position % self._step  # Steps lie on one grid, wherever a chunk begins.
        return np.stack([self._centred(channel, lead)[chunk.keep] for channel in chunk.samples.T]).T

    def _centred(self, signal: Floats, lead: int) -> Floats:
        step, quiet = self._step, silences(signal, self._rate)
        starts = np.maximum(np.arange(-lead, len(signal), step), 0)
        counts = np.diff(starts, append=len(signal))
        if len(quiet):  # Digital silence has no offset, and says nothing of the one beside it.
            sounding = np.ones(len(signal), np.int8)
            for start, stop in quiet:
                sounding[start:stop] = 0
            counts = np.add.reduceat(sounding, starts, dtype=np.int64)
        totals = np.stack([np.add.reduceat(signal, starts), counts], axis=1)
        # At each edge of a step, over the steps around it.
        sums, counts = moving_sum(np.pad(totals, [(_RADIUS, _RADIUS), (0, 0)]), 2 * _RADIUS).T
        edges = (sums / np.maximum(counts, 1)).astype(signal.dtype)
        offset = np.diff(edges)[:, None] * (np.arange(step, dtype=signal.dtype) / step)
        offset += edges[:-1, None]
        centred: Floats = signal - offset.ravel()[lead : lead + len(signal)]
        for start, stop in quiet:
            centred[start:stop] = 0
        return centred

"""Finding clipped samples, at any level, and also under the ripple that a codec or a resampler leaves on them.

Clipped samples pile up at one height. So do the peaks of a steady note or of a limited mix, but those are round:
filled in from their surroundings they come out as they were, while clipped ones rise.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhiss.audio.filling import filled
from unhiss.audio.level import runs, widened
from unhiss.base.arrays import Samples

BLOCK_SECONDS = 2
_LOWEST, _BINS = 0.5, 20  # Of the heights that are counted, against the block's peak.
_PILE = 3  # How many times as many samples as at the heights just below.
_FEWEST_SAMPLES = 6
# Filtering also rounds the corners of a flat top. At a high rate they are a sample wide, and at a low one this deep.
_CORNER_RATE_HZ, _CORNER_DEPTH = 32_000, 0.04
_TRIAL_SECONDS = 0.1
_EXACT_RISE, _RIPPLED_RISE = 1.015, 1.1


class Ceiling(NamedTuple):
    height: float
    ripple: float
    rise: float
    """How far peaks must rise when they are filled in, to have been clipped."""

    @property
    def lowest(self) -> float:
        return self.height - (self.ripple and 2.5 * self.ripple + 0.01 * self.height)

    def touched(self, samples: Samples, rate: int) -> NDArray[np.bool_]:
        if self.ripple and rate >= _CORNER_RATE_HZ:
            return widened(samples >= self.lowest, rate // _CORNER_RATE_HZ)
        return samples >= self.lowest - (self.ripple and (_CORNER_DEPTH - 0.01) * self.height)


def _pile(heights: Samples, peak: float) -> Ceiling | None:
    """`heights` are those over `_LOWEST`."""
    counts = np.bincount(((heights / peak - _LOWEST) * (_BINS / (1 - _LOWEST) - 1e-3)).astype(np.intp), minlength=_BINS)
    below = np.convolve(counts, np.full(4, 0.25), "valid")[: _BINS - 7]
    over = counts[7:] / (below + 1)
    fullest = int((counts[7:] * (over >= _PILE / 2)).argmax())
    level = heights >= peak * (1 - 1e-4)
    if (equal := np.count_nonzero(level)) >= max(_FEWEST_SAMPLES, counts[-1] / 2):
        step = 1 - float(heights[~level].max(initial=0.99 * peak)) / peak  # Coarse samples are equal by chance.
        return Ceiling(peak * (1 - 1e-4), 0, _EXACT_RISE + 2 * step / equal**0.5)
    if over[fullest] < _PILE / 2 or counts[7 + fullest] < 2 * _FEWEST_SAMPLES:
        return None
    width = peak * (1 - _LOWEST) / _BINS
    centre = peak * _LOWEST + (7.5 + fullest) * width
    height = float(np.median(heights[np.abs(heights - centre) < 1.5 * width]))
    above = heights[heights >= height] - height
    ripple = 1.5 * float(np.median(above))
    # A wider ripple spreads the pile, and a peak of speech that is merely rare has none.
    if len(above) < _PILE * np.count_nonzero(np.abs(heights - height + 5 * ripple + width) < 0.7 * ripple):
        return None
    return Ceiling(height, ripple, _RIPPLED_RISE + 2 * ripple / height) if ripple < 0.08 * height else None


def _rises(block: Samples, sign: int, ceiling: Ceiling, rate: int) -> bool:
    """Tried where the most samples touch the ceiling."""
    size = round(_TRIAL_SECONDS * rate)
    centre = int(np.bincount(np.flatnonzero(sign * block >= ceiling.lowest) // size).argmax()) * size
    part = sign * block[max(0, centre - size // 2) : centre + 3 * size // 2]
    lost = part >= ceiling.lowest
    flats = runs(lost)
    if len(flats) < 2 or (flats[:, 1] - flats[:, 0]).max() > 0.01 * rate:
        return False
    peaks = np.maximum.reduceat(filled(part, lost, rate, 0, clipped=True, rounds=1), flats[:, 0])
    return bool(np.quantile(peaks, 0.75) > ceiling.rise * ceiling.height)


def centre_of(signal: Samples) -> float:
    """An offset that is large enough to make a quiet sound look like a flat top, or else 0."""
    probe = signal[:: len(signal) // 500 + 1]
    if not len(probe := probe[probe != 0]):
        return 0
    return float(probe.mean()) if abs(probe.mean()) > 0.5 * probe.std() else 0


def find_clipped(signal: Samples, rate: int, position: int) -> NDArray[np.bool_] | None:
    """None if no sample is."""
    size = BLOCK_SECONDS * rate
    edges = np.unique(np.r_[0, np.arange(-position % size, len(signal), size), len(signal)])
    centres = [centre_of(signal[start:stop]) for start, stop in pairwise(edges)]
    signal, lost = signal - np.repeat(centres, np.diff(edges)) if any(centres) else signal, None
    for sign, extreme in ((1, np.maximum), (-1, np.minimum)):
        peaks, ceilings = sign * extreme.reduceat(signal, edges[:-1]), list[Ceiling | None]()
        for (start, stop), peak in zip(pairwise(edges), peaks.tolist(), strict=True):
            block = signal[start:stop]
            high = block > _LOWEST * peak if sign > 0 else block < -_LOWEST * peak
            ceiling = _pile(sign * block[high], peak) if peak > 1e-20 else None
            ceilings.append(ceiling if ceiling and _rises(block, sign, ceiling, rate) else None)
        for number, (start, stop) in enumerate(pairwise(edges)):
            # A block with a clipped peak or two has the ceiling of its neighbour.
            near = (each for each in ceilings[max(0, number - 1) : number + 2] if each)
            fitting = (each for each in near if each.lowest <= peaks[number] <= 1.001 * each.height + 6 * each.ripple)
            if ceiling := ceilings[number] or next(fitting, None):
                lost = np.zeros(len(signal), bool) if lost is None else lost
                lost[start:stop] |= ceiling.touched(sign * signal[start:stop], rate)
    return lost

"""Whether channels carry the same voices."""

import numpy as np

from unhiss.audio.level import TINY, local_mean
from unhiss.base.arrays import Floats, Spectrum

LIKENESS_SECONDS = 2.0
# Below the first likeness the channels are independent, above the second linked, and in between blended.
_LIKENESS_RANGE = (0.25, 0.45)
_LIKENESS_BINS = 128  # Voices differ most below 4 kHz.


def linkage(spectrum: Spectrum | Floats, radius: int) -> Floats:
    """(channels, frames, bins) to a weight a frame: 1 where every channel rises and falls with the rest."""
    voices = np.abs(spectrum[..., :_LIKENESS_BINS])
    voices /= max(voices.max(), TINY)
    # A change from frame to frame leaves out steady noise, which two callers may share.
    change = np.zeros_like(voices)
    change[:, 2:] = voices[:, 2:] - voices[:, :-2]
    others = change.sum(axis=0) - change
    live = voices.max(axis=(0, 2)) > 0

    def mean_product(first: Floats, second: Floats) -> Floats:
        return local_mean(np.einsum("ctk,ctk->tc", first, second).astype(np.float64), live, radius)

    own, rest = mean_product(change, change), mean_product(others, others)
    likeness = mean_product(change, others) / np.sqrt(own * rest + TINY)
    # A silent channel has no image to keep and no voice to harm.
    likeness[np.minimum(own, rest) <= 1e-10 * np.maximum(own, rest)] = 1
    low, high = _LIKENESS_RANGE
    weight: Floats = np.clip((likeness.min(axis=1) - low) / (high - low), 0, 1).astype(np.float32)
    return weight

"""Gains for several channels: shared where they carry the same voices, and separate where they do not."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from unhiss.arrays import Floats
from unhiss.level import TINY, local_mean, runs
from unhiss.options import ChannelMode

LIKENESS_SECONDS = 2.0
# Below the first likeness the channels are independent, above the second linked, and in between blended.
_LIKENESS_RANGE = (0.25, 0.45)
_LIKENESS_BINS = 128  # Voices differ most below 4 kHz.


def linkage(magnitude: Floats, radius: int) -> Floats:
    """(channels, frames, bins) to a weight a frame: 1 where every channel rises and falls with the rest."""
    # A change from frame to frame leaves out steady noise, which two callers may share.
    voices = magnitude[..., :_LIKENESS_BINS]
    change = np.zeros_like(voices)
    change[:, 2:] = voices[:, 2:] - voices[:, :-2]
    others = change.sum(axis=0) - change
    live = magnitude.any(axis=(0, 2))

    def mean_product(first: Floats, second: Floats) -> Floats:
        products = np.einsum("ctk,ctk->ct", first, second)
        return local_mean(products, np.broadcast_to(live, products.shape), radius).astype(np.float64)

    own, rest = mean_product(change, change), mean_product(others, others)
    likeness = mean_product(change, others) / np.sqrt(own * rest + TINY)
    # A silent channel has no image to keep and no voice to harm.
    likeness[np.minimum(own, rest) <= 1e-10 * np.maximum(own, rest)] = 1
    low, high = _LIKENESS_RANGE
    weight: Floats = np.clip((likeness.min(axis=0) - low) / (high - low), 0, 1).astype(np.float32)
    return weight


def channel_gains(
    magnitude: Floats, gain: Callable[[Floats], Floats], mode: ChannelMode, radius: int, context: int
) -> Floats:
    """(channels, frames, bins) to gains of that shape, or with one channel for all. `gain` needs `context` frames."""
    if len(magnitude) == 1:
        return gain(magnitude[0])[None]
    weight = linkage(magnitude, radius) if mode == "auto" else np.full(magnitude.shape[1], np.float32(mode == "linked"))

    def gain_where(needed: NDArray[np.bool_], channel: Floats) -> Floats:
        result = np.zeros_like(channel)
        for start, stop in runs(maximum_filter1d(needed, 2 * context + 1)):
            result[start:stop] = gain(channel[start:stop])
        return result

    linked = gain_where(weight > 0, magnitude.max(axis=0))[None]  # Magnitudes, unlike samples, cannot cancel.
    if weight.min() == 1:
        return linked
    separate = np.stack([gain_where(weight < 1, channel) for channel in magnitude])
    return separate + weight[:, None] * (linked - separate)

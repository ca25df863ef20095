"""What masknet sees: a spectrum on fewer bands, relative to its own surroundings so that level does not matter."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from unhiss.arrays import Floats
from unhiss.level import local_level

FEATURES = 4
SURROUNDINGS_SECONDS = 1.2
_FINE_BINS = 64  # Up to 2 kHz, where harmonics stand apart, each bin is a band.
_FLOOR = 1e-7  # In power, under the local level.
_SMOOTHING_FRAMES = 5


@cache
def band_weights(bins: int) -> Floats:
    """(bands, bins): triangles that add up to one in each bin. The number of bands divides by four."""
    fine = min(_FINE_BINS, bins // 2)
    bands = (fine + min(_FINE_BINS, (bins - fine) // 2)) // 4 * 4
    centres = np.r_[np.arange(fine), np.geomspace(fine, bins - 1, bands - fine)]
    return np.stack([np.interp(np.arange(bins), centres, row) for row in np.eye(bands)]).astype(np.float32)


def live_mean(values: Floats, live: NDArray[np.bool_], size: int) -> Floats:
    """A moving mean along (..., frames) that leaves digital silence out. For values of a modest range."""
    share = uniform_filter1d(live.astype(np.float32), size, mode="constant")
    mean: Floats = uniform_filter1d(values * live, size, mode="constant") / np.maximum(share, 0.5 / size)
    return mean


def features(magnitude: Floats, radius: int) -> Floats:
    """(frames, bins) to (frames, bands, FEATURES)."""
    weights, size = band_weights(magnitude.shape[1]), 2 * radius + 1
    live = magnitude.max(axis=1) > 0
    level = local_level(magnitude, radius)
    peak = level.max()
    # Bands are rows from here on, since the filters below are fastest along a row.
    power = (weights / weights.sum(1, keepdims=True)) @ np.square(magnitude / peak).T
    typical = np.square(level.T / peak) / magnitude.shape[1] + np.float32(1e-25)
    log_power = np.log(power + _FLOOR * typical)

    floor = minimum_filter1d(np.where(live, live_mean(log_power, live, _SMOOTHING_FRAMES), 0), size, mode="nearest")
    relative = log_power - np.log(typical)
    stacked = np.empty((*relative.T.shape, FEATURES), np.float32)
    stacked[..., 0] = (0.25 * relative + 1).T
    stacked[..., 1] = (0.4 * live * (log_power - live_mean(log_power, live, size))).T
    stacked[..., 2] = (0.35 * live * np.minimum(log_power - floor, 16) - 1).T
    stacked[..., 3] = (1.5 * np.exp(0.2 * relative) - 0.8).T
    return stacked

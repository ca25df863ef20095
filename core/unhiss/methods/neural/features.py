"""What masknet sees: a spectrum on fewer bands, relative to its own surroundings so that level does not matter."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from unhiss.audio.level import local_mean, local_minimum
from unhiss.base.arrays import Floats, Spectrum

BAND_FEATURES = 4
BIN_FEATURES = 5
TOP_BANDS = 16
SURROUNDINGS_SECONDS = 1.2
SMOOTHING_RADIUS = 2
_FINE_BINS = 64  # Up to 2 kHz, where harmonics stand apart, each bin is a band.
FLOOR = 1e-7  # In power, under the local level.


def _triangles(bins: int, centres: Floats) -> Floats:
    return np.stack([np.interp(np.arange(bins), centres, row) for row in np.eye(len(centres))]).astype(np.float32)


@cache
def band_weights(bins: int) -> Floats:
    """(bands, bins): triangles that add up to one in each bin. The number of bands divides by four."""
    fine = min(_FINE_BINS, bins // 2)
    bands = (fine + min(_FINE_BINS, (bins - fine) // 2)) // 4 * 4
    return _triangles(bins, np.r_[np.arange(fine), np.geomspace(fine, bins - 1, bands - fine)])


@cache
def top_band_weights(first: int, bins: int) -> Floats:
    """The same for the bins from `first` on."""
    return _triangles(bins - first, np.geomspace(first, bins - 1, TOP_BANDS) - first)


def band_means(power: Floats, weights: Floats) -> Floats:
    """(frames, bins) to (frames, bands). Bins that are missing at the top count as empty."""
    means: Floats = power @ (weights / weights.sum(1, keepdims=True))[:, : power.shape[1]].T
    return means


def band_features(power: Floats, typical: Floats, live: NDArray[np.bool_], radius: int) -> Floats:
    """(frames, bands) to (frames, bands * BAND_FEATURES). `typical` is the mean power of a bin around each frame."""
    log_power = np.log(power + FLOOR * typical)
    relative, present = log_power - np.log(typical), live[:, None].astype(np.float32)
    floor = local_minimum(present * local_mean(log_power, live, SMOOTHING_RADIUS), radius)
    stacked = np.empty((*power.shape, BAND_FEATURES), np.float32)
    stacked[..., 0] = 0.25 * relative + 1
    stacked[..., 1] = 0.4 * present * (log_power - local_mean(log_power, live, radius))
    stacked[..., 2] = 0.35 * present * np.minimum(log_power - floor, 16) - 1
    stacked[..., 3] = 1.5 * np.exp(0.2 * relative) - 0.8
    return stacked.reshape(len(power), -1)


def bin_features(spectrum: Spectrum, power: Floats, typical: Floats) -> Floats:
    """Each bin's level, and how its phase turns from the frame before and from the bin below.

    (channels, frames, bins) to (frames, bins * BIN_FEATURES). A phase between the channels makes no difference.
    """
    floor = FLOOR * typical
    turns = np.zeros((2, *power.shape), np.complex64)
    turns[0, 1:] = (spectrum[:, 1:] * spectrum[:, :-1].conj()).sum(0)
    turns[1, :, 1:] = (spectrum[..., 1:] * spectrum[..., :-1].conj()).sum(0)
    turns *= 1 / (np.abs(turns) + len(spectrum) * floor)
    stacked = np.empty((*power.shape, BIN_FEATURES), np.float32)
    stacked[..., 0] = 0.25 * np.log((power + floor) / typical) + 1
    stacked[..., 1], stacked[..., 2] = turns[0].real, turns[0].imag
    stacked[..., 3], stacked[..., 4] = turns[1].real, turns[1].imag
    return stacked.reshape(len(power), -1)

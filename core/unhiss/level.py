"""Levels over finite windows that ignore digital silence, so that chunks do not depend on each other."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from unhiss.arrays import Floats

TINY = 1e-30  # Keeps 0 / 0 at 0, and is far below any recording's power.


def frame_power(magnitude: Floats) -> Floats:
    """(..., frames, bins) to the mean square of each frame's signal."""
    power: Floats = np.einsum("...k,...k->...", magnitude, magnitude)
    return power


def local_mean(values: Floats, live: NDArray[np.bool_], radius: int) -> Floats:
    """The mean of (..., frames) over the live frames within `radius` of each; 0 where there are none."""
    # In double precision a running sum keeps no audible trace of a loud passage after it has ended.
    total, count = uniform_filter1d(np.stack([values * live, live]).astype(np.float64), 2 * radius + 1, mode="constant")
    mean: Floats = (np.maximum(total, 0) / np.maximum(count, 0.5 / (2 * radius + 1))).astype(np.float32)
    return mean


def local_level(magnitude: Floats, radius: int) -> Floats:
    """The RMS of the signal around each frame: (..., frames, bins) to (..., frames, 1)."""
    power = frame_power(magnitude)
    level: Floats = np.sqrt(local_mean(power, power > 0, radius) + TINY)[..., None]
    return level


def runs(mask: NDArray[np.bool_], shortest: int = 1) -> NDArray[np.intp]:
    """The (start, stop) of each stretch of True that is at least `shortest` long."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return edges[edges[:, 1] - edges[:, 0] >= shortest]

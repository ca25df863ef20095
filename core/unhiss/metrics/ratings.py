"""Scores from networks that estimate listeners' ratings, and need no reference."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from unhiss.audio.blocks import with_context
from unhiss.audio.level import rms
from unhiss.base.arrays import Floats, Samples
from unhiss.metrics.report import UnscorableError

RATE = 16_000
_LEVEL = 0.05  # They are sensitive to level, so every window is brought to the one that they were trained at.


def mean_ratings(blocks: Iterable[Samples], size: int, rate_window: Callable[[Floats], Sequence[float]]) -> list[float]:
    """Over windows that do not overlap, and over channels. A short one is repeated to `size`. Blocks are at RATE."""
    ratings = [
        rate_window(np.resize(channel * (_LEVEL / rms(channel)), (1, size)).astype(np.float32))
        for chunk, keep in with_context(blocks, size, size // 4)
        for channel in chunk[keep].T
        if channel.any()
    ]
    if not ratings:
        raise UnscorableError("the recording is silent")
    means: list[float] = np.mean(ratings, axis=0).tolist()
    return means

"""Means with their 95% confidence intervals."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit


def mean_and_margin(
    values: Sequence[float], weights: Sequence[float] | None = None
) -> tuple[float | None, float | None]:
    """The margin is half of the interval, by Student's t. With weights, the mean is a ratio of two sums."""
    if not (count := len(values)):
        return None, None
    shares = np.array(weights or [1] * count, float)
    shares /= shares.sum()
    mean = float(shares @ values)
    if count == 1:
        return mean, None
    error = np.linalg.norm(shares * (np.array(values) - mean)) * (count / (count - 1)) ** 0.5
    return mean, float(stdtrit(count - 1, 0.975) * error)

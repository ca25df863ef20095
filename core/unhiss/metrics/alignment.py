"""Finding by how much a recording lags its reference."""

import numpy as np
import scipy.fft

from unhiss.base.arrays import Samples

MAX_LAG_SECONDS = 2.0
_CLEAR_GAIN = 1.2  # A shift must fit this much better than none.
_LEAST_LIKENESS = 0.1


def find_lag(reference: Samples, recording: Samples, rate: int) -> int:
    """Samples by which `recording` is late; negative if it is early."""
    length = min(len(reference), len(recording))
    reach = min(round(MAX_LAG_SECONDS * rate), length // 2)
    if reach < 2:
        return 0
    channel = int(np.argmax(np.einsum("ij,ij->j", reference, reference)))
    # Differences sharpen the peak, which speech's low frequencies would blur.
    first, second = np.diff(reference[:, channel]), np.diff(recording[:, min(channel, recording.shape[1] - 1)])
    size = scipy.fft.next_fast_len(max(len(first), len(second)) + reach, real=True)
    products = scipy.fft.irfft(scipy.fft.rfft(first, size).conj() * scipy.fft.rfft(second, size), size)
    fit = np.abs(np.r_[products[-reach:], products[: reach + 1]])
    needed = max(_CLEAR_GAIN * fit[reach], _LEAST_LIKENESS * np.linalg.norm(first) * np.linalg.norm(second))
    return int(fit.argmax()) - reach if fit.max() > needed else 0

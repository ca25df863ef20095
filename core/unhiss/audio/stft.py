"""The short-time Fourier transform that every method shares. Frames overlap by half."""

from functools import cache
from itertools import count

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unhiss.base.arrays import Floats, Spectrum
from unhiss.base.settings import Window


def _is_smooth(number: int) -> bool:
    for prime in (2, 3, 5, 7, 11):
        while number % prime == 0:
            number //= prime
    return number == 1


@cache
def frame_size(seconds: float, rate: int) -> int:
    """The even size nearest to `seconds` for which the FFT is fast.

    Frames of one duration put bin k at the same frequency whatever the rate, so a model reads the
    low bins of any recording with no resampling. At 44.1 kHz, 32 ms is off by 0.2%.
    """
    half = seconds * rate / 2
    candidates = (next(filter(_is_smooth, count(max(1, int(half)) + (step > 0), step))) for step in (-1, 1))
    return 2 * int(min(candidates, key=lambda size: abs(size - half)))


@cache
def windows(size: int, window: Window) -> tuple[Floats, Floats]:
    """Analysis and synthesis windows, whose product overlaps and adds to one."""
    sine = np.sin(np.pi * np.arange(size) / size).astype(np.float32)
    analysis, synthesis = (sine, sine) if window == "sqrt-hann" else (sine**2, np.ones_like(sine))
    # With this scale, the powers of a frame's one-sided bins add up to the signal's mean square.
    scale = np.float32(np.sqrt(2 / (size * np.sum(analysis**2))))
    return analysis * scale, synthesis / scale


def rfft(frames: Floats, size: int | None = None) -> Spectrum:
    """Scaled by one over the size. Unscaled, numpy works in double precision, and is several times slower."""
    spectrum: Spectrum = np.fft.rfft(frames, size, norm="forward")
    return spectrum


def stft(signal: Floats, size: int, window: Window = "sqrt-hann") -> Spectrum:
    """(..., samples) to (..., frames, size // 2 + 1). Frame t is centred on sample t * size / 2."""
    hop, length = size // 2, signal.shape[-1]
    padded = np.zeros((*signal.shape[:-1], (-(-length // hop) + 2) * hop), np.float32)
    padded[..., hop : hop + length] = signal
    frames = sliding_window_view(padded, size, axis=-1)[..., ::hop, :]
    return rfft(frames * (size * windows(size, window)[0]))


def istft(spectrum: Spectrum, length: int, window: Window = "sqrt-hann") -> Floats:
    """The inverse of `stft`, with no delay: (..., frames, bins) to (..., length)."""
    hop = spectrum.shape[-1] - 1
    frames = np.fft.irfft(spectrum)
    frames *= windows(2 * hop, window)[1]
    signal: Floats = (frames[..., :-1, hop:] + frames[..., 1:, :hop]).reshape(*spectrum.shape[:-2], -1)
    return signal[..., :length]

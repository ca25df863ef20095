"""The short-time Fourier transform that every method shares. Frames overlap by half."""

from collections.abc import Iterator
from functools import cache
from itertools import count

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unhiss.base.arrays import Floats, Spectrum
from unhiss.base.settings import Window

_VALUES_AT_ONCE = 2**18  # Frames are transformed in batches, which spares two copies of the whole.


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


def _batches(frames: int, frame_values: int) -> Iterator[tuple[int, int]]:
    step = max(16, _VALUES_AT_ONCE // frame_values)
    return ((start, min(frames, start + step)) for start in range(0, frames, step))


def stft(signal: Floats, size: int, window: Window = "sqrt-hann") -> Spectrum:
    """(..., samples) to (..., frames, size // 2 + 1). Frame t is centred on sample t * size / 2."""
    hop, length = size // 2, signal.shape[-1]
    padded = np.zeros((*signal.shape[:-1], (-(-length // hop) + 2) * hop), np.float32)
    padded[..., hop : hop + length] = signal
    frames = sliding_window_view(padded, size, axis=-1)[..., ::hop, :]
    weights, spectrum = size * windows(size, window)[0], np.empty((*frames.shape[:-1], hop + 1), np.complex64)
    for start, stop in _batches(frames.shape[-2], frames[..., 0, :].size):
        np.fft.rfft(frames[..., start:stop, :] * weights, norm="forward", out=spectrum[..., start:stop, :])
    return spectrum


def istft(spectrum: Spectrum, length: int, window: Window = "sqrt-hann") -> Floats:
    """The inverse of `stft`, with no delay: (..., frames, bins) to (..., length)."""
    *outer, frames, bins = spectrum.shape
    hop = bins - 1
    hops = np.empty((*outer, frames - 1, hop), spectrum.real.dtype)
    for start, stop in _batches(frames - 1, 2 * spectrum[..., 0, :].size):
        sounds = np.fft.irfft(spectrum[..., start : stop + 1, :])
        sounds *= windows(2 * hop, window)[1]
        np.add(sounds[..., :-1, hop:], sounds[..., 1:, :hop], out=hops[..., start:stop, :])
    signal: Floats = hops.reshape(*outer, -1)[..., :length]
    return signal

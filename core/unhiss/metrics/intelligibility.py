"""STOI (Taal et al., 2011) and ESTOI (Jensen and Taal, 2016) from one analysis, with the values that pystoi gives."""

from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from unhiss.base.arrays import Floats
from unhiss.metrics.report import UnscorableError

_RATE, _FRAME, _HOP, _FFT = 10_000, 256, 128, 512
_SEGMENT_FRAMES = 30
_SPEECH_RANGE_DB = 40
_HIGHEST_FACTOR = 1 + 10 ** (15 / 20)  # On the clean envelope: distortion counts down to -15 dB.
_EPSILON = np.finfo(np.float64).eps
_WINDOW = np.hanning(_FRAME + 2)[1:-1]
_THIRD_OCTAVE_EDGES = np.rint(150 * 2 ** ((np.arange(16) - 0.5) / 3) * _FFT / _RATE).astype(np.intp)


@cache
def _low_pass(factor: int) -> Floats:
    """Octave's filter for resampling, as the reference has it: 60 dB down, over a tenth of the band."""
    from scipy.signal import firwin, kaiser_beta  # scipy.signal is slow to load.

    reach = int(np.ceil((60 - 8) / 28.714 * 20 * factor))
    taps: Floats = firwin(2 * reach + 1, 1 / factor, window=("kaiser", kaiser_beta(60)))
    return taps


def _resampled(signals: Floats, rate: int) -> Floats:
    from scipy.signal import resample_poly

    taps = _low_pass(max(rate, _RATE) // int(np.gcd(rate, _RATE)))
    result: Floats = resample_poly(signals, _RATE, rate, axis=-1, window=taps)
    return result


def _frames(signals: Floats) -> Floats:
    frames: Floats = sliding_window_view(signals[:, :-1], _FRAME, axis=1)[:, ::_HOP] * _WINDOW
    return frames


def _standardised(values: Floats, axis: int) -> Floats:
    centred = values - values.mean(axis, keepdims=True)
    result: Floats = centred / (np.linalg.norm(centred, axis=axis, keepdims=True) + _EPSILON)
    return result


class Intelligibility:
    """Holds the envelopes of both signals where the clean one has speech: (bands, segments, frames)."""

    def __init__(self, clean: Floats, estimate: Floats, rate: int) -> None:
        too_short = UnscorableError("STOI needs 0.4 s of speech or more")
        if len(clean) < 0.4 * rate:
            raise too_short
        frames = _frames(_resampled(np.stack([clean, estimate], dtype=np.float64), rate))
        power = np.einsum("ij,ij->i", frames[0], frames[0])
        spoken = frames[:, power > power.max() * 10 ** (-_SPEECH_RANGE_DB / 10)]
        if spoken.shape[1] <= _SEGMENT_FRAMES:
            raise too_short
        joined = np.pad(spoken[..., :_HOP], ((0, 0), (0, 1), (0, 0)))
        joined[:, 1:] += spoken[..., _HOP:]

        spectra = np.abs(scipy.fft.rfft(_frames(joined.reshape(2, -1)), _FFT)) ** 2
        envelopes = np.sqrt(np.add.reduceat(spectra, _THIRD_OCTAVE_EDGES, axis=2)[..., :-1])
        by_band = np.ascontiguousarray(envelopes.transpose(0, 2, 1))
        self._clean, self._estimate = sliding_window_view(by_band, _SEGMENT_FRAMES, axis=2)

    def stoi(self) -> float:
        clean_size, size = (np.linalg.norm(each, axis=2, keepdims=True) for each in (self._clean, self._estimate))
        clipped = np.minimum(self._estimate * (clean_size / (size + _EPSILON)), _HIGHEST_FACTOR * self._clean)
        return float(np.vecdot(_standardised(self._clean, 2), _standardised(clipped, 2)).mean())

    def estoi(self) -> float:
        clean, estimate = (_standardised(_standardised(each, 2), 0) for each in (self._clean, self._estimate))
        return float((clean * estimate).sum(0).mean())

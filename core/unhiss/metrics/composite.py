"""Segmental SNR, and CSIG, CBAK and COVL (Hu and Loizou, 2008), with the values that pysepm gives."""

from functools import cache, cached_property

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from unhiss.base.arrays import Floats
from unhiss.metrics.report import UnscorableError

_FRAME_SECONDS = 0.03
_SNR_RANGE_DB = (-10, 35)
_KEPT_SHARE = 0.95  # Of the frames; the most distorted are left out.
_EPSILON = np.finfo(np.float64).eps
# Klatt's critical bands: each begins where the last ends, and the first is centred on 50 Hz.
_WIDTHS_HZ = np.array(
    [
        *[70] * 7,
        *(77.3724, 86.0056, 95.3398, 105.411, 116.256, 127.914, 140.423, 153.823, 168.154),
        *(183.457, 199.776, 217.153, 235.631, 255.255, 276.072, 298.126, 321.465, 346.136),
    ]
)
_CENTRES_HZ = 50 + np.r_[0, np.cumsum(_WIDTHS_HZ[:-1])]
_K_MAX, _K_LOCAL_MAX = 20, 1
# A constant, and the weights of LLR, PESQ, WSS and segmental SNR.
REGRESSIONS = {
    "csig": (3.093, -1.029, 0.603, -0.009, 0),
    "cbak": (1.634, 0, 0.478, -0.007, 0.063),
    "covl": (1.594, -0.512, 0.805, -0.007, 0),
}


@cache
def _band_filters(bins: int, rate: int) -> Floats:
    """(bins, bands): Gaussians of equal area, cut off in their tails."""
    per_hz = 2 * bins / rate
    distance = (np.arange(bins)[:, None] - np.floor(_CENTRES_HZ * per_hz)) / (_WIDTHS_HZ * per_hz)
    filters: Floats = np.exp(-11 * distance**2) * _WIDTHS_HZ[0] / _WIDTHS_HZ
    filters[filters <= np.exp(-30 / (2 * 2.303))] = 0
    return filters


def _trimmed_mean(distances: Floats) -> float:
    return float(np.sort(distances)[: round(_KEPT_SHARE * len(distances))].mean())


def _slope_weights(levels: Floats) -> Floats:
    """Bands count for more near the highest one, and near their own peak."""
    rising, index = np.diff(levels) > 0, np.arange(levels.shape[-1] - 1)
    # As in the authors' program, the way up stops one band short of the peak.
    above = np.minimum.accumulate(np.where(rising, len(index), index)[..., ::-1], axis=-1)[..., ::-1] - 1
    below = np.maximum.accumulate(np.where(rising, index, -1), axis=-1) + 1
    peaks, own = np.take_along_axis(levels, np.where(rising, above, below), -1), levels[..., :-1]
    weights: Floats = (
        _K_MAX / (_K_MAX + levels.max(-1, keepdims=True) - own) * _K_LOCAL_MAX / (_K_LOCAL_MAX + peaks - own)
    )
    return weights


class Composite:
    """Holds the frames of both signals: (2, frames, samples)."""

    def __init__(self, clean: Floats, estimate: Floats, rate: int) -> None:
        size = round(_FRAME_SECONDS * rate)
        if len(clean) < 2 * size:
            raise UnscorableError("segmental SNR needs 0.06 s or more")
        frames = sliding_window_view(np.stack([clean, estimate], dtype=np.float64), size, axis=1)[:, :: size // 4]
        self._frames, self._rate = frames[:, :-1] * np.hanning(size + 2)[1:-1], rate

    @cached_property
    def segmental_snr(self) -> float:
        clean, error = self._frames[0], self._frames[0] - self._frames[1]
        ratios = np.vecdot(clean, clean) / (np.vecdot(error, error) + _EPSILON) + _EPSILON
        return float(np.clip(10 * np.log10(ratios), *_SNR_RANGE_DB).mean())

    @cached_property
    def _power(self) -> Floats:
        spectra = scipy.fft.rfft(self._frames, 2 ** (2 * self._frames.shape[2] - 1).bit_length())
        power: Floats = spectra.real**2 + spectra.imag**2
        return power

    @cached_property
    def log_likelihood_ratio(self) -> float:
        """How much worse the estimate's linear predictor fits the clean frame. Digital silence has none to fit."""
        lags = np.arange(11 if self._rate < 10_000 else 17)
        size = 2 * (self._power.shape[2] - 1)
        cosines = np.cos(2 * np.pi / size * np.outer(np.arange(size // 2 + 1), lags))
        cosines[[0, -1]] /= 2
        correlations = (self._power @ cosines)[:, self._frames[0].any(axis=1)]
        if not correlations.size:
            raise UnscorableError("the reference is silent")
        correlations[..., 0] = correlations[..., 0] * (1 + 1e-13) + 1e-300  # Keeps a tone, or silence, solvable.
        matrices = correlations[..., np.abs(lags[:, None] - lags)]
        taps = np.linalg.solve(matrices[..., 1:, 1:], correlations[..., 1:, None])[..., 0]
        filters = np.concatenate([np.ones((*taps.shape[:2], 1)), -taps], axis=2)
        own, other = np.vecdot(filters, (matrices[0] @ filters[..., None])[..., 0])
        return _trimmed_mean(np.log(np.maximum(other / own, 1)))

    @cached_property
    def weighted_slope_distance(self) -> float:
        bands = self._power[..., :-1] @ _band_filters(self._power.shape[2] - 1, self._rate)
        levels = 10 * np.log10(np.maximum(bands, 1e-10))
        weights, slopes = _slope_weights(levels).mean(0), np.diff(levels)
        return _trimmed_mean((weights * (slopes[0] - slopes[1]) ** 2).sum(1) / weights.sum(1))

    def rating(self, name: str, pesq: float) -> float:
        parts = (1, self.log_likelihood_ratio, pesq, self.weighted_slope_distance, self.segmental_snr)
        return float(np.clip(np.dot(REGRESSIONS[name], parts), 1, 5))

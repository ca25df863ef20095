"""Wiener filter, gain = ξ / (1 + ξ), with the noise tracker of Gerkmann and Hendriks (2012).

It suits noise that changes more slowly than speech does, such as hiss, hum and fans. It leaves
clatter and other voices in, and when pushed hard the noise that remains chirps.
"""

import numpy as np

from unhiss.audio.level import TINY
from unhiss.base.arrays import Floats, Tensors
from unhiss.base.settings import Device
from unhiss.methods.interface import GainEnhancer
from unhiss.methods.wiener_settings import WienerSettings
from unhiss.models.header import ModelHeader

_PAPER_HOP_MS = 16
_STUCK = 0.99  # Speech that seems present for this long is more likely a rise in the noise.
_START_SECONDS = 1.5
_START_QUANTILE = 0.2
_MAX_EXPONENT = 60  # Keeps exp() out of denormal numbers, which are slow.


def track_noise(power: Floats, settings: WienerSettings) -> Floats:
    """The noise's power in each bin, from the probability that the bin holds speech."""
    hop_ms = settings.frame_ms / 2
    noise_step = 1 - settings.noise_smoothing ** (hop_ms / _PAPER_HOP_MS)
    presence_step = 1 - settings.presence_smoothing ** (hop_ms / _PAPER_HOP_MS)
    snr = 10 ** (settings.speech_snr_db / 10)

    # A recording may open with speech, so start from its quiet moments. Noise power is exponentially distributed.
    opening = power[: round(_START_SECONDS * 1000 / hop_ms)]
    noise = (np.quantile(opening, _START_QUANTILE, axis=0) / -np.log1p(-_START_QUANTILE)).astype(np.float32)
    mean_absence = np.full_like(noise, 0.5)
    evidence = power * (-snr / (1 + snr))
    tracked = np.empty_like(power)
    for frame, frame_evidence, out in zip(power, evidence, tracked, strict=True):
        odds = (1 + snr) * np.exp(np.maximum(frame_evidence / noise, -_MAX_EXPONENT))
        absence = odds / (1 + odds)
        mean_absence += presence_step * (absence - mean_absence)
        np.maximum(absence, 1 - _STUCK, out=absence, where=mean_absence < 1 - _STUCK)
        noise = np.add(noise, noise_step * absence * (frame - noise), out=out)
    return tracked


def wiener_gain(posterior_snr: Floats, settings: WienerSettings) -> Floats:
    """With ξ from Ephraim and Malah's decision-directed rule."""
    fresh = (1 - settings.snr_smoothing) * np.maximum(posterior_snr - 1, 0)
    carried = settings.snr_smoothing * posterior_snr
    previous = np.ones(posterior_snr.shape[1], np.float32)
    gain = np.empty_like(posterior_snr)
    for frame_fresh, frame_carried, out in zip(fresh, carried, gain, strict=True):
        prior_snr = previous + frame_fresh + 1e-6
        np.divide(prior_snr, 1 + prior_snr, out=out)
        previous = out * out * frame_carried
    return np.maximum(gain, 10 ** (-settings.floor_db / 20), out=gain)


class Wiener(GainEnhancer):
    context_seconds = 8.0  # For the recursions to forget where they started.

    def __init__(self, settings: WienerSettings) -> None:
        self._settings = settings

    def gain(self, magnitude: Floats) -> Floats:
        live = magnitude.any(axis=1)
        power = magnitude[live] ** 2
        power += power.max(axis=1, keepdims=True) * 1e-14 + TINY
        gain = np.ones_like(magnitude)
        gain[live] = wiener_gain(power / track_noise(power, self._settings), self._settings)
        return gain


def load(header: ModelHeader, settings: WienerSettings, tensors: Tensors, device: Device) -> Wiener:
    return Wiener(settings)

"""Explaining a noisy spectrum as speech plus noise, and keeping the speech.

It works where the noise resembles what was learnt and differs in spectrum from speech. With other
noise, or babble, the dictionaries stand in for each other: noise stays, and voices sound thin.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import convolve1d, percentile_filter

from unhiss.audio.level import TINY, frame_power, local_level, local_mean
from unhiss.base.arrays import Floats
from unhiss.methods.interface import GainEnhancer
from unhiss.methods.nmf.dictionary import FLOOR_QUANTILE, Dictionary
from unhiss.methods.nmf.kl import find_activations, in_blocks
from unhiss.methods.nmf.regularised import AdaptedPrior, GainPrior, Prior, SpectralPrior, Term, regularised_activations
from unhiss.methods.nmf.settings import GmmNmfSettings, NmfSettings, PriorSettings

_LEVEL_SECONDS, _ADAPTING_SECONDS, _STEADY_SECONDS = 3.0, 2.0, 0.5  # To each side.
_FIXED_SNR_DB = 5
_LOWEST_SNR = 0.1  # In power. The speech prior keeps this level where there is only noise.


class NmfEnhancer(GainEnhancer):
    def __init__(self, speech: Dictionary, noise: Dictionary, settings: NmfSettings) -> None:
        self._speech, self._noise, self._settings = speech, noise, settings
        self._radius = self._frames(_LEVEL_SECONDS)
        self._adapts = isinstance(settings, GmmNmfSettings) and bool(settings.adaptation or settings.steady_posteriors)
        further = _ADAPTING_SECONDS * self._adapts + _STEADY_SECONDS * bool(settings.steadiness)
        self.context_seconds = _LEVEL_SECONDS + further + 0.2

    def _frames(self, seconds: float) -> int:
        return round(seconds * 2000 / self._settings.frame_ms)

    def gain(self, magnitude: Floats) -> Floats:
        settings = self._settings
        speech, noise = self.separate(magnitude)
        if settings.output == "reconstruction":
            return speech / (magnitude + 1e-6 * speech + TINY)
        if settings.steadiness:
            noise += settings.steadiness * (
                local_mean(noise, magnitude.max(axis=1) > 0, self._frames(_STEADY_SECONDS)) - noise
            )
        if settings.smoothing:
            kernel = [settings.smoothing, 1, settings.smoothing]
            speech, noise = (convolve1d(each, kernel, axis=0, mode="nearest") for each in (speech, noise))
        odds = np.minimum(noise / (speech + TINY), 1e6)
        mask: Floats = 1 / (1 + odds**settings.mask_power)
        return mask

    def separate(self, magnitude: Floats) -> tuple[Floats, Floats]:
        """W_S H_S and W_N H_N."""
        level = local_level(magnitude, self._radius)
        v = magnitude / level
        speech_w, noise_w = (np.ascontiguousarray(each.w[:, : v.shape[1]]) for each in (self._speech, self._noise))
        if isinstance(self._settings, PriorSettings):
            h = self._with_priors(v, speech_w, noise_w, self._source_levels(magnitude, level), self._settings)
        else:
            w = np.concatenate([speech_w, noise_w])
            h = find_activations(v, w, self._settings.iterations, accelerate=self._settings.accelerate)
        return h[:, : len(speech_w)] @ speech_w * level, h[:, len(speech_w) :] @ noise_w * level

    def _source_levels(self, magnitude: Floats, level: Floats) -> tuple[Floats, Floats]:
        """The RMS of the speech and of the noise around each frame, relative to the mixture's."""
        assert isinstance(self._settings, PriorSettings)
        noise_power = np.full_like(level, 1 / (1 + 10 ** (_FIXED_SNR_DB / 10)))
        if self._settings.levels == "follow":
            # The quiet frames of a mixture are pauses, and compare with the quiet frames of the noise alone.
            power = frame_power(magnitude)
            live = power > 0
            quiet = percentile_filter(power[live], 100 * FLOOR_QUANTILE, 2 * self._radius + 1)
            typical, learnt_quiet = self._noise.levels.tolist()
            noise_power[live, 0] = np.clip(quiet / level[live, 0] ** 2 * (typical / learnt_quiet) ** 2, 1e-8, 1)
        speech_power = np.maximum(1 - noise_power, _LOWEST_SNR * noise_power)
        return np.sqrt(speech_power), np.sqrt(noise_power) * np.float32(self._settings.noise_margin)

    def _with_priors(
        self, v: Floats, speech_w: Floats, noise_w: Floats, levels: tuple[Floats, Floats], settings: PriorSettings
    ) -> Floats:
        def term(dictionary: Dictionary, w: Floats, alpha: float, level: Floats) -> Term:
            assert dictionary.gmm
            prior: Prior = GainPrior(dictionary.gmm, w)
            if isinstance(settings, GmmNmfSettings):
                prior = SpectralPrior(dictionary.gmm.first(w.shape[1]), w)
            return Term(w, prior, alpha, level / dictionary.levels[0])

        terms = (
            term(self._speech, speech_w, settings.alpha_speech, levels[0]),
            term(self._noise, noise_w, settings.alpha_noise, levels[1]),
        )
        plain = min(settings.plain_iterations, settings.iterations)
        h = find_activations(v, np.concatenate([speech_w, noise_w]), plain, accelerate=settings.accelerate)

        def descend(steps: int, adapted: AdaptedPrior | None = None) -> None:
            for block in in_blocks(v):
                speech, noise = (replace(each, scale=each.scale[block]) for each in terms)
                noise = replace(noise, prior=adapted.part(block)) if adapted else noise
                h[block] = regularised_activations(v[block], h[block], (speech, noise), steps)

        steps = settings.iterations - plain
        if not (isinstance(settings, GmmNmfSettings) and self._adapts):
            descend(steps)
            return h
        # It adapts once and not at every step, each of which would look further to the sides.
        assert self._noise.gmm
        descend(steps // 2)
        found, gmm = h[:, len(speech_w) :] @ noise_w / terms[1].scale, self._noise.gmm.first(v.shape[1])
        radius, steady = self._frames(_ADAPTING_SECONDS), settings.steady_posteriors
        descend(
            steps - steps // 2, AdaptedPrior.around(gmm, noise_w, found, radius, settings.adaptation, steady=steady)
        )
        return h

"""Spectral subtraction. Training learns the shape of the noise, and cleaning finds its level in the quiet frames."""

import numpy as np

import unhiss
from unhiss.audio.level import TINY, local_mean, local_minimum
from unhiss.audio.stft import frame_size, stft


def train(run, blank):
    """Give weights to a model that has only its header."""
    noise, size = run.training.noise, blank.header.stft_size
    spectra = (stft(noise.read(piece), size, blank.settings.window) for piece in noise.pieces(10, most_seconds=600))
    shape = sum(np.square(np.abs(each)).mean(axis=0) for each in spectra)
    return unhiss.Model(blank.header, {"noise": (shape / shape.sum()).astype(np.float32)})


def shapes(header, settings):
    """The tensors that a model file must hold."""
    return {"noise": (header.bins,)}


class Subtraction(unhiss.GainEnhancer):
    context_seconds = 2.2

    def __init__(self, noise, settings):
        self._noise, self._settings, self._radius = noise, settings, round(4_000 / settings.frame_ms)

    def gain(self, magnitude):
        """Both are (frames, bins). A recording at a lower rate has fewer bins than the model."""
        power, shape = np.square(magnitude), self._noise[: magnitude.shape[1]]
        total = power.sum(axis=1, keepdims=True)
        level = local_minimum(local_mean(total, total[:, 0] > 0, 4), self._radius) / shape.sum()
        kept = 1 - self._settings.excess * level * shape / (power + TINY)
        return np.sqrt(np.maximum(kept, 10 ** (-self._settings.floor_db / 10)))


def load(header, settings, tensors, device):
    return Subtraction(tensors["noise"], settings)


def log_spectral_distance(clean, estimate, rate):
    powers = np.square(np.abs(stft(np.stack([clean, estimate]), frame_size(0.032, rate))))
    levels = 10 * np.log10(powers + 1e-5 * powers[0].mean())
    return np.sqrt(np.square(levels[0] - levels[1]).mean(axis=1)).mean()

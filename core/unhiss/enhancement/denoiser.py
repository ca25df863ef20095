"""A method applied to a stream: chunks, channels, rates, level and silence are dealt with here, once."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from unhiss.arrays import Floats, Samples
from unhiss.audio.blocks import map_on_threads, with_context
from unhiss.enhancement.channels import LIKENESS_SECONDS, channel_gains
from unhiss.level import TINY, runs
from unhiss.methods.interface import Device, Enhancer
from unhiss.methods.table import find_method
from unhiss.models.file import Model
from unhiss.options import EnhanceOptions
from unhiss.stft import frame_size, istft, stft

CHUNK_SECONDS = 60.0
_CHUNK_VALUES = 2_400_000  # Samples times channels: shortens the chunks of wide recordings.
_GAP_SECONDS = 0.5  # Digital silence this long cuts a recording into parts that a method sees apart.
_SILENCE_SECONDS = 0.01  # Runs of zeros this long are kept as they are.
_TOP_BAND = (0.6, 0.9)  # The share of the model's band that the band above it follows.


@lru_cache(maxsize=4)
def _enhancer(model: Model, device: Device) -> Enhancer:
    return find_method(model.header.method).maths.load(model, device)


class Denoiser:
    def __init__(self, model: Model, rate: int, channels: int, options: EnhanceOptions, device: Device) -> None:
        self._enhancer, self._window, self._mode = _enhancer(model, device), model.settings.window, options.channels
        self._size = frame_size(model.frame_seconds, rate)
        self._bins = min(self._size // 2 + 1, round(model.settings.BAND_SHARE * (model.bins or self._size)))
        self._rate, self.hop = rate, self._size // 2
        limit = options.max_attenuation
        self._share_removed = 1.0 if limit is None else 1 - 10 ** (-limit / 20)
        context = max(self._enhancer.context_seconds, _GAP_SECONDS, LIKENESS_SECONDS if channels > 1 else 0)
        self.margin = (self._frames(context) + 4) * self.hop
        """Samples to each side that the result at one sample depends on."""
        seconds = min(CHUNK_SECONDS, max(_CHUNK_VALUES / (rate * channels), 2 * context))
        self._chunk = self._frames(seconds) * self.hop

    def _frames(self, seconds: float) -> int:
        return max(1, round(seconds * self._rate / self.hop))

    def split(self, blocks: Iterable[Samples], threads: int = 1) -> Iterator[tuple[Samples, Samples]]:
        """Yield the recording in chunks, each with the noise to subtract from it."""
        return map_on_threads(self._split_window, with_context(blocks, self._chunk, self.margin), threads)

    def _split_window(self, window: tuple[Samples, slice]) -> tuple[Samples, Samples]:
        samples, keep = window
        if not self._share_removed:
            return samples[keep], np.zeros_like(samples[keep])
        spectrum = stft(samples.T, self._size, self._window)
        magnitude = np.abs(spectrum[..., : self._bins])
        magnitude /= max(magnitude.max(), np.finfo(np.float32).tiny)
        gain = channel_gains(magnitude, self._gain, self._mode, self._frames(LIKENESS_SECONDS), self.margin // self.hop)

        # Only what is removed passes through the transform, so the rest keeps the input's full precision.
        frames = slice(keep.start // self.hop, -(-keep.stop // self.hop) + 1)
        spectrum, gain = spectrum[:, frames], gain[:, frames]
        spectrum[..., : self._bins] *= self._share_removed * (1 - gain)
        if spectrum.shape[-1] > self._bins:
            spectrum[..., self._bins :] *= self._share_removed * (1 - _upper_gain(gain, magnitude[:, frames]))
        noise = istft(spectrum, keep.stop - keep.start, self._window)
        self._keep_silence(samples.T, noise, keep)
        return samples[keep], noise.T

    def _gain(self, magnitude: Floats) -> Floats:
        live = magnitude.max(axis=1) > 0
        if live.all():
            return self._enhancer.gain(magnitude)
        sounding = np.ones_like(live)
        for start, stop in runs(~live, self._frames(_GAP_SECONDS)):
            sounding[start:stop] = False
        gain = np.ones_like(magnitude)
        for start, stop in runs(sounding):
            if live[start:stop].any():
                gain[start:stop] = self._enhancer.gain(magnitude[start:stop] / magnitude[start:stop].max())
        return gain

    def _keep_silence(self, channels: Samples, noise: Floats, keep: slice) -> None:
        """Undo the spill of frames that straddle the edge of digital silence."""
        shortest = round(_SILENCE_SECONDS * self._rate)
        for channel, channel_noise in zip(channels, noise, strict=True):
            if not channel[::shortest].all():
                for start, stop in np.maximum(runs(channel == 0, shortest) - keep.start, 0):
                    channel_noise[start:stop] = 0


def _upper_gain(gain: Floats, magnitude: Floats) -> Floats:
    """One gain a frame for all that lies above the model's band: what the model did to its top."""
    top = slice(*(round(share * gain.shape[-1]) for share in _TOP_BAND))
    weight = magnitude[..., top] if len(gain) > 1 else magnitude[..., top].max(axis=0, keepdims=True)
    mean: Floats = (gain[..., top] * weight).sum(-1, keepdims=True) / (weight.sum(-1, keepdims=True) + TINY)
    return np.minimum(mean, 1)

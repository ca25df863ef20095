"""A method applied to samples: rates, bands, level and digital silence are dealt with here, for every method."""

from functools import lru_cache

import numpy as np

from unhiss.audio.level import TINY, runs, silences
from unhiss.audio.stft import frame_size, istft, stft
from unhiss.base.arrays import Floats, Samples, Spectrum
from unhiss.base.errors import explaining_memory
from unhiss.base.settings import Device
from unhiss.methods.interface import TOP_BAND, Enhancer
from unhiss.methods.model import Model
from unhiss.methods.table import find_method
from unhiss.pipeline.linkage import LIKENESS_SECONDS
from unhiss.pipeline.options import ChannelMode
from unhiss.pipeline.stage import Chunk, Stage
from unhiss.pipeline.stages.channels import clean_channels

_GAP_SECONDS = 0.5  # Digital silence this long cuts a recording into parts that a method sees apart.
_USUAL_PEAKS = (2.0**-12, 2.0**4)  # A spectrum outside these is scaled, so that its powers fit single precision.


@lru_cache(maxsize=4)
def _enhancer(model: Model, device: Device, leave_room: bool) -> Enhancer:
    model = model.with_settings(dereverberate=False) if leave_room else model
    return find_method(model.header.method).maths.load(model.header, model.settings, model.tensors, device)


class Denoise(Stage):
    def __init__(
        self, model: Model, rate: int, channels: int, mode: ChannelMode, device: Device, *, leave_room: bool = False
    ) -> None:
        self._enhancer, self._window, self._mode = _enhancer(model, device, leave_room), model.settings.window, mode
        self._size = frame_size(model.frame_seconds, rate)
        self._rate, self._hop = rate, self._size // 2
        self._bins = model.shown_bins(self._size)
        context = max(self._enhancer.context_seconds, _GAP_SECONDS, LIKENESS_SECONDS if channels > 1 else 0)
        self.margin = (self._frames(context) + 4) * self._hop

    def _frames(self, seconds: float) -> int:
        return max(1, round(seconds * self._rate / self._hop))

    def process(self, chunk: Chunk) -> Samples:
        hop, skipped = self._hop, -chunk.position % self._hop  # Frames lie on one grid, wherever a chunk begins.
        channels, start, stop = chunk.samples[skipped:].T, chunk.keep.start - skipped, chunk.keep.stop - skipped
        with explaining_memory("clean fewer files at once"):
            spectrum = stft(channels, self._size, self._window)
            cleaned = clean_channels(
                spectrum[..., : self._bins], self._clean, self._mode, self._frames(LIKENESS_SECONDS), self.margin // hop
            )

        # Only what is removed passes through the transform, so the rest keeps the input's full precision.
        frames = slice(start // hop, -(-stop // hop) + 1)
        spectrum, cleaned = spectrum[:, frames], cleaned[:, frames]
        if spectrum.shape[-1] > self._bins:
            spectrum[..., self._bins :] *= 1 - _upper_gain(cleaned, spectrum[..., : self._bins])
        spectrum[..., : self._bins] -= cleaned
        del cleaned
        noise = istft(spectrum, stop - frames.start * hop, self._window)[:, start % hop :]
        for channel, channel_noise in zip(channels, noise, strict=True):
            for first, last in np.maximum(silences(channel, self._rate) - start, 0):
                channel_noise[first:last] = 0  # The spill of frames that straddle its edge.
        return chunk.samples[chunk.keep] - noise.T

    def _clean(self, spectrum: Spectrum) -> Spectrum:
        parts = spectrum.view(np.float32)
        peaks = np.maximum(parts.max(axis=(0, 2)), -parts.min(axis=(0, 2)))
        sounding = np.ones(len(peaks), bool)
        for start, stop in runs(peaks == 0, self._frames(_GAP_SECONDS)):
            sounding[start:stop] = False
        if sounding.all():
            return self._at_usual_level(spectrum, peaks.max())
        cleaned = spectrum.copy()
        for start, stop in runs(sounding):
            cleaned[:, start:stop] = self._at_usual_level(spectrum[:, start:stop], peaks[start:stop].max())
        return cleaned

    def _at_usual_level(self, spectrum: Spectrum, peak: np.float32) -> Spectrum:
        if _USUAL_PEAKS[0] < peak < _USUAL_PEAKS[1]:
            return self._enhancer.clean(spectrum)
        return self._enhancer.clean(spectrum * (1 / peak)) * peak if peak > TINY else spectrum.copy()


def _upper_gain(cleaned: Spectrum, noisy: Spectrum) -> Floats:
    """One gain a frame for all that lies above the model's band: what the model did to its top."""
    top = slice(*(round(share * noisy.shape[-1]) for share in TOP_BAND))
    after, before = (np.abs(each[..., top]).sum(-1, keepdims=True) for each in (cleaned, noisy))
    gain: Floats = np.minimum(after / (before + TINY), 1)
    return gain

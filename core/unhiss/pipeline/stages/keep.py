"""Keeping what is not noise. One stage finds it before any cleaning, and one puts it back afterwards."""

import numpy as np

from unhiss.base.arrays import Floats, Samples
from unhiss.pipeline.detection import detector, stretches
from unhiss.pipeline.detection.frames import FRAMES_A_STEP, Grid
from unhiss.pipeline.detection.listening import listen
from unhiss.pipeline.detection.tones import find_tones
from unhiss.pipeline.findings import Finding
from unhiss.pipeline.options import ChannelMode
from unhiss.pipeline.report import KEPT
from unhiss.pipeline.stage import Chunk, Stage

_TONE_FADE_SECONDS = 0.008
_TONE_WIDTH_HZ = 120  # To each side. That takes in the spread of a tone of 40 ms, and ring-back's second part.
_RINGING_SECONDS = 0.05


class FindKeepers(Stage):
    def __init__(self, rate: int, mode: ChannelMode) -> None:
        self._grid, self._mode = Grid(rate), mode
        self.earshot = (detector.REACH + stretches.REACH) * self._grid.step

    def process(self, chunk: Chunk) -> Samples:
        grid, lead = self._grid, chunk.position % self._grid.step  # Steps lie on one grid, wherever a chunk begins.
        samples = np.pad(chunk.samples, ((lead, 0), (0, 0))) if lead else chunk.samples
        origin, tone_fade = chunk.position - lead, round(_TONE_FADE_SECONDS * grid.rate)

        def at(frame: float) -> int:
            return origin + round(frame * grid.hop)

        for channels, spectrum, power, _, heard in listen(samples, grid, self._mode):
            found = []
            for kind, first, last, (fade_in, fade_out) in stretches.find_stretches(heard, power):
                fades = round(fade_in * grid.hop), round(fade_out * grid.hop)
                found.append(Finding(kind, at(first), at(last), channels, fades=fades))
            for tone in find_tones(spectrum, power, grid.bin_hz):
                start, stop = at(tone.first - 0.7), at(tone.last - 0.3)
                is_a_note = not tone.is_key and stretches.has_a_bed(heard, tone.first // FRAMES_A_STEP)
                if not is_a_note and not any(each.start <= start and stop <= each.stop for each in found):
                    found.append(
                        Finding(
                            "tone", start, stop, channels, tone.hz, fades=(tone_fade,) * 2, whole_band=tone.is_clean
                        )
                    )
            chunk.findings.extend(found)
        return chunk.samples[chunk.keep]


class Keep(Stage):
    def __init__(self, rate: int) -> None:
        self._rate, self.margin = rate, round(_RINGING_SECONDS * rate)

    def process(self, chunk: Chunk) -> Samples:
        result = chunk.samples
        for each in (each for each in chunk.findings if each.kind in KEPT):
            start, stop, (fade_in, fade_out) = each.start - chunk.position, each.stop - chunk.position, each.fades
            part = slice(max(0, start - fade_in - self.margin), min(len(result), stop + fade_out + self.margin))
            if part.start >= part.stop:
                continue
            result, places = result.copy() if result is chunk.samples else result, np.arange(part.start, part.stop)
            ramps = np.minimum((places - start + 1) / max(1, fade_in), (stop - places) / max(1, fade_out))
            edges = np.flatnonzero(ramps < 0)
            weights = np.ones(len(places), result.dtype)
            weights[edges] = np.square(np.cos(np.maximum(ramps[edges], -1) * (np.pi / 2)))
            for channel in filter(each.covers, range(result.shape[1])):
                cleaned, original = result[part, channel], chunk.original[part, channel]
                if each.whole_band:
                    cleaned[edges] += weights[edges] * (original[edges] - cleaned[edges])
                    np.copyto(cleaned, original, where=ramps >= 0)
                else:
                    cleaned += weights * self._near(original - cleaned, each.hz)
        return result[chunk.keep]

    def _near(self, signal: Samples, tones_hz: tuple[float, ...]) -> Floats:
        hz = np.fft.rfftfreq(len(signal), 1 / self._rate)
        distance = np.abs(hz[:, None] - tones_hz).min(1) / _TONE_WIDTH_HZ
        passed: Floats = np.fft.irfft(np.fft.rfft(signal) * np.clip(3 - 3 * distance, 0, 1), len(signal))
        return passed

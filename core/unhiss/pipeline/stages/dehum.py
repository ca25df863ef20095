"""Mains hum and buzz: each harmonic of 50 or 60 Hz is tracked and subtracted, so speech between and on them stays.

A network that works on short frames cannot tell such lines from a voice's harmonics. Over seconds they differ: hum
keeps its phase, and never stops. Where no hum is found, the samples pass bit for bit.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unhiss.audio.level import TINY, local_maximum, local_mean, local_minimum, rms, runs, silences
from unhiss.audio.stft import rfft
from unhiss.base.arrays import Floats, Samples, Spectrum
from unhiss.pipeline.findings import Finding
from unhiss.pipeline.stage import Chunk, Stage

_CANDIDATES_HZ = np.r_[np.arange(49.3, 50.7, 0.01), np.arange(59.2, 60.8, 0.01)]  # Tape runs a little off speed.
_SEARCHED_HARMONICS, _MOST_HARMONICS = 24, 60
_SEARCH_RATE_HZ = 4_000
_SEARCH_SECONDS = 6  # Over which a line must stand out,
_PROMINENCE_DB = 10  # and by how much.
_AUDIBLE_DB = 35  # Under the strongest steady sound. Weaker lines are left to the network.
_HOPS_A_SECOND, _HOPS_A_FRAME = 40, 4  # A frame of 0.1 s tells the lines apart.
_STEADY_HOPS = 36  # To each side, twice over: how long a line is taken to keep its level and phase.
_LASTING_HOPS = 120  # A line that stops within 3 s is a note.
_CHANCE_LIKENESS = 0.45  # Of the turns of noise over that time.
_ROUNDS = 4
_SIGNIFICANCE = 12  # A line's power over the variance of its estimate, below which it is taken for chance.
_PAUSE_DEPTH = 8  # In power. Where the sound never falls this far under its peak, lines may be a held voice.


class Mains(NamedTuple):
    hz: float
    harmonics: int
    may_be_voice: bool
    """It has no fundamental and no two lines in a row, so its pitch is one that people have."""


def find_mains(signal: Samples, rate: int) -> Mains | None:
    """If its harmonics stand out for seconds on end. Every file pays for this, so it looks at a few kHz only."""
    factor = rate // _SEARCH_RATE_HZ
    slow = signal[: len(signal) // factor * factor].reshape(-1, factor) @ np.full(factor, 1, signal.dtype)
    size = min(4096, len(slow) // 2)
    if size < 1024:
        return None
    hop = size if len(slow) > _SEARCH_SECONDS * 4096 else size // 4
    frames = sliding_window_view(slow, size)[::hop] * np.hanning(size).astype(np.float32)
    levels = 20 * np.log10(np.abs(rfft(frames, 8192)) + TINY)
    groups = np.array_split(levels, max(1, round(len(signal) / rate / _SEARCH_SECONDS)))
    mean = np.stack([each.mean(axis=0) for each in groups], axis=1)
    prominence = mean - local_mean(mean, np.ones(len(mean), bool), 40)
    prominence[mean < mean.max(axis=0) - _AUDIBLE_DB] = 0
    numbers = np.arange(1, _SEARCHED_HARMONICS + 1)
    lines = np.outer(_CANDIDATES_HZ, numbers) * (8192 * factor / rate)
    found = prominence[np.rint(lines).astype(np.intp)]
    standing = found >= _PROMINENCE_DB  # (candidates, harmonics, stretches)
    unlike_voice = standing[:, 0] | (standing[:, 1:] & standing[:, :-1]).any(axis=1)
    likely = (unlike_voice | standing[:, 1] | standing[:, 2]).any(axis=1)
    if not likely.any():
        return None
    scores = (np.maximum(found - 0.7 * _PROMINENCE_DB, 0).sum(axis=2) @ numbers**-0.5) * likely
    ties = np.flatnonzero(scores == scores.max())
    best = ties[len(ties) // 2]
    # Lines go on past the last one that shows through the speech.
    highest = 1 + np.flatnonzero((found[best] >= 0.7 * _PROMINENCE_DB).any(axis=1))[-1]
    harmonics = min(_MOST_HARMONICS, 5 * int(highest) // 2 + 2)
    return Mains(float(_CANDIDATES_HZ[best]), harmonics, may_be_voice=not unlike_voice[best].any())


def _smoothed(values: NDArray[Any], radius: int) -> NDArray[Any]:
    """Along the frames, with a triangular weight that reaches twice `radius`."""
    everywhere = np.ones(len(values), bool)
    return local_mean(local_mean(values, everywhere, radius), everywhere, radius)


def _harmonics(phase: Floats, count: int) -> Spectrum:
    """(times, count): the phasors of a fundamental's phase and of its multiples."""
    phasors = np.exp(1j * phase).astype(np.complex64)
    return np.cumprod(np.broadcast_to(phasors[:, None], (len(phase), count)), axis=1)


def track_lines(heard: Spectrum, *, may_be_voice: bool) -> Spectrum:
    """The hum's share of each frame's amplitude at each harmonic: both (frames, harmonics), with the carrier taken out.

    All lines share one drifting phase. Frames count by how little else they hold, so pauses teach the most.
    """
    scale = np.abs(heard).max() + TINY  # So that powers and their inverses fit single precision.
    heard = heard * (1 / scale)
    numbers, power = np.arange(1, heard.shape[1] + 1, dtype=np.float32), np.square(np.abs(heard))
    weights = 1 / (_smoothed(power, 1) + 1e-12)

    # A first course of the phase, from how far each line turns between frames that do not overlap.
    phasors, lag = heard * np.sqrt(weights), _HOPS_A_FRAME
    turns = np.pad(phasors[lag:] * phasors[:-lag].conj(), ((lag // 2, lag // 2), (0, 0)), mode="edge")
    turns = _smoothed(turns, _STEADY_HOPS // 2)
    trust = np.maximum(np.abs(turns) - _CHANCE_LIKENESS, 0) ** 2
    phase = np.cumsum((trust * np.angle(turns)) @ numbers / (trust @ numbers**2 + TINY), dtype=np.float64) / lag

    for _ in range(_ROUNDS):
        drift = _harmonics(phase, len(numbers))
        steady, evidence = heard * drift.conj(), _smoothed(weights, _STEADY_HOPS)
        lines = _smoothed(weights * steady, _STEADY_HOPS) / evidence
        strength = np.square(np.abs(lines))
        independent_frames = min(2 * _STEADY_HOPS, len(heard)) / 2
        lines *= np.maximum(1 - _SIGNIFICANCE / (strength * evidence * independent_frames + TINY), 0)
        rest = _smoothed(np.square(np.abs(steady - lines)), 2)
        weights = 1 / (rest + 1e-3 * strength + 1e-12)
        ahead = _smoothed((weights * (steady * lines.conj()).imag) @ numbers, 6)
        phase += ahead / (_smoothed((weights * np.square(np.abs(lines))) @ numbers**2, 6) + 1)

    lasting = np.sqrt(local_minimum(_smoothed(power, 4), _LASTING_HOPS))
    lines *= np.minimum(2 * lasting / (np.abs(lines) + TINY), 1)
    if may_be_voice:
        total = _smoothed(power.sum(axis=1), 2)
        has_pauses = local_maximum(total, _LASTING_HOPS) > _PAUSE_DEPTH * local_minimum(total, _LASTING_HOPS)
        lines *= _smoothed(1.0 * has_pauses, 4)[:, None]
    tracked: Spectrum = lines * drift * scale
    return tracked


class Dehum(Stage):
    def __init__(self, rate: int) -> None:
        self._rate, self._hop = rate, round(rate / _HOPS_A_SECOND)
        self.earshot = (_LASTING_HOPS + 60) * self._hop

    def process(self, chunk: Chunk) -> Samples:
        result = chunk.samples
        for number, channel in enumerate(chunk.samples.T):
            edges = np.r_[0, silences(channel, self._rate).ravel(), len(channel)]
            for start, stop in edges.reshape(-1, 2):
                if mains := find_mains(channel[start:stop], self._rate):
                    result, position = result.copy() if result is chunk.samples else result, chunk.position + int(start)
                    result[start:stop, number] -= (hum := self._hum(channel[start:stop], mains, position))
                    for first, last in self._heard(hum, channel[start:stop]):
                        chunk.findings.append(Finding("hum", position + first, position + last, (number,), (mains.hz,)))
        return result[chunk.keep]

    def _heard(self, hum: Floats, signal: Samples) -> list[list[int]]:
        """Where enough was removed to speak of."""
        starts = np.arange(0, len(hum), _HOPS_A_SECOND * self._hop // 2)
        peaks = np.maximum.reduceat(hum, starts)
        spans: list[list[int]] = np.r_[starts, len(hum)][
            runs(peaks > max(0.2 * float(peaks.max()), 0.004 * rms(signal)))
        ].tolist()
        return spans

    def _hum(self, signal: Samples, mains: Mains, position: int) -> Floats:
        hop, skipped, size = self._hop, -position % self._hop, _HOPS_A_FRAME * self._hop
        step = 2 * np.pi * mains.hz / self._rate

        def waves(length: int) -> Floats:
            """(length, 2 * harmonics): each one's cosine and minus its sine, in a Hann window."""
            offsets = np.arange(length) - length // 2
            windowed: Spectrum = (
                _harmonics(-step * offsets, mains.harmonics) * np.cos(np.pi * offsets / length)[:, None] ** 2
            )
            return windowed.astype(np.complex64).view(np.float32)

        # A frame is four hops, so its product is the sum of four, and no sample is copied.
        hops = signal[skipped:][: (len(signal) - skipped) // hop * hop].reshape(-1, hop)
        count, quarters = len(hops) - _HOPS_A_FRAME + 1, waves(size).reshape(_HOPS_A_FRAME, hop, -1)
        products = (hops @ np.hstack([*quarters])).reshape(len(hops), _HOPS_A_FRAME, -1)
        heard = np.sum([products[number:][:count, number] for number in range(_HOPS_A_FRAME)], 0, np.float32)
        edge = _HOPS_A_FRAME + 2  # Frames that would reach past an end take after the nearest whole one.
        centres = skipped + size // 2 + hop * np.arange(-edge, count + edge)
        carrier = _harmonics(step * centres, mains.harmonics)
        lines = track_lines(
            heard.view(np.complex64) * (4 / size) * carrier[edge:-edge].conj(), may_be_voice=mains.may_be_voice
        )
        amplitudes = (np.pad(lines, ((edge, edge), (0, 0)), mode="edge") * carrier).astype(np.complex64)
        rising, falling = waves(2 * hop).reshape(2, hop, -1)
        hops = amplitudes[1:].view(np.float32) @ rising.T + amplitudes[:-1].view(np.float32) @ falling.T
        hum: Floats = hops.reshape(-1)[-centres[0] :][: len(signal)]
        return hum


class AroundHum(Stage):
    """Leaves hum as it is. It is set aside while another stage works, which would remove some of it."""

    def __init__(self, rate: int, stage: Stage) -> None:
        self._dehum, self._stage = Dehum(rate), stage
        self.margin, self.earshot = stage.margin, self._dehum.earshot

    def process(self, chunk: Chunk) -> Samples:
        rest = self._dehum.process(replace(chunk, keep=slice(None), findings=[]))
        result: Samples = self._stage.process(replace(chunk, samples=rest)) + (chunk.samples - rest)[chunk.keep]
        return result

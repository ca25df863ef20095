"""Repairing clipping, clicks and dropouts. All other samples, and all that is to be kept, pass bit for bit."""

from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from unhiss.audio import filling
from unhiss.audio.filling import filled
from unhiss.audio.level import runs
from unhiss.audio.limiter import Limiter
from unhiss.base.arrays import Samples
from unhiss.pipeline.detection import clicks, clipping
from unhiss.pipeline.findings import Finding
from unhiss.pipeline.report import KEPT, EventKind
from unhiss.pipeline.stage import Chunk, Stage

Mask = NDArray[np.bool_]
_CLICK_ROUNDS = 2  # A loud click hides a soft one beside it.
_CEILING_DB = -0.1
_LIMITER_SECONDS = 0.025  # Several periods of a voice, so that the gain does not flatten each peak again.
_FAR_PAST_FULL_SCALE = 2  # Floats that were clipped there have a scale of their own.
_GROUP_SECONDS = 0.25


class _Repair(Stage):
    repairs = True
    kind: EventKind

    def __init__(self, rate: int, earshot: int) -> None:
        self._rate, self.margin, self.earshot = rate, filling.reach(rate), earshot

    @abstractmethod
    def _mended(self, signal: Samples, position: int, allowed: Mask) -> tuple[Samples, Mask] | None:
        """The signal, and which of its samples were repaired."""

    def process(self, chunk: Chunk) -> Samples:
        result = chunk.samples
        for number, channel in enumerate(chunk.samples.T):
            allowed = np.zeros(len(channel), bool)
            allowed[max(0, chunk.keep.start - self.margin) : chunk.keep.stop + self.margin] = True
            for each in chunk.findings:
                if each.kind in KEPT and each.covers(number):
                    start, stop = each.start - each.fades[0], each.stop + each.fades[1]
                    allowed[max(0, start - chunk.position) : max(0, stop - chunk.position)] = False
            if allowed.any() and (mended := self._mended(np.ascontiguousarray(channel), chunk.position, allowed)):
                result = result.copy() if result is chunk.samples else result
                result[:, number], spans = mended[0], runs(mended[1]) + chunk.position
                chunk.findings.extend(self._findings(spans, number, float(np.abs(channel[mended[1]]).max())))
        return result[chunk.keep]

    def _findings(self, spans: NDArray[np.intp], channel: int, peak: float) -> list[Finding]:
        groups = np.split(spans, np.flatnonzero(np.diff(spans[:, 0] // round(_GROUP_SECONDS * self._rate))) + 1)
        return [
            Finding(self.kind, int(each[0, 0]), int(each[-1, 1]), (channel,), count=len(each), peak=peak)
            for each in groups
        ]


class Declip(_Repair):
    kind = "clipping"

    def __init__(self, rate: int) -> None:
        super().__init__(rate, 2 * clipping.BLOCK_SECONDS * rate)

    def _mended(self, signal: Samples, position: int, allowed: Mask) -> tuple[Samples, Mask] | None:
        lost = clipping.find_clipped(signal, self._rate, position)
        if lost is None or not (lost := lost & allowed).any():
            return None
        centre = clipping.centre_of(signal)
        return np.where(lost, filled(signal - centre, lost, self._rate, position, clipped=True) + centre, signal), lost


class Declick(_Repair):
    kind = "clicks"

    def __init__(self, rate: int) -> None:
        super().__init__(rate, 2 * clicks.SURROUNDINGS * clicks.block_size(rate))

    def _mended(self, signal: Samples, position: int, allowed: Mask) -> tuple[Samples, Mask] | None:
        rate, skipped = self._rate, -position % clicks.block_size(self._rate)
        part, position, allowed = signal[skipped:], position + skipped, allowed[skipped:]
        found = clicks.suspects(part, rate)
        if not found or not (found.clicks.any() or found.crowded.any() or found.dropouts.any()):
            return None
        mended, lost = part, clicks.dropout_samples(part, found) & allowed
        for _ in range(_CLICK_ROUNDS if found.crowded.any() else 1):
            lost |= clicks.click_samples(mended, found, rate, position) & allowed
            if not lost.any():
                return None
            mended, spans = filled(part, lost, rate, position), runs(lost)
        change = np.maximum.reduceat(np.abs(mended - part), spans[:, 0])
        for start, stop in spans[~clicks.is_audible(change, found, spans[:, 0])]:
            mended[start:stop], lost[start:stop] = part[start:stop], False
        return (np.r_[signal[:skipped], mended], np.pad(lost, (skipped, 0))) if lost.any() else None


class HoldPeaks(Stage):
    """Repaired peaks may pass full scale. The gain dips under them, so that they are not clipped again."""

    def __init__(self, rate: int) -> None:
        self._limiter = Limiter(rate, _CEILING_DB, _LIMITER_SECONDS)
        self.margin = self._limiter.margin

    def process(self, chunk: Chunk) -> Samples:
        repaired = [each for each in chunk.findings if each.kind == Declip.kind and each.peak < _FAR_PAST_FULL_SCALE]
        if not repaired:
            return chunk.samples[chunk.keep]
        watched = np.zeros(len(chunk.samples), bool)
        for each in repaired:
            watched[max(0, each.start - chunk.position - 2) : max(0, each.stop - chunk.position + 2)] = True
        return self._limiter.amplify(chunk.samples, 0, watched)[chunk.keep]

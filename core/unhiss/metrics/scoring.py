"""Scoring a recording of any length against its clean reference."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np

from unhiss.audio.blocks import resampled, sliced
from unhiss.audio.formats import RawFormat
from unhiss.audio.reader import AudioReader, check_values, open_audio
from unhiss.base.arrays import Floats, Samples
from unhiss.base.errors import InputError, UsageError, naming
from unhiss.base.progress import Progress, ignore
from unhiss.base.settings import DEFAULT_LIMITS, Limits
from unhiss.metrics.alignment import find_lag
from unhiss.metrics.bss_eval import TAPS, Projector
from unhiss.metrics.report import METRICS, Evaluation
from unhiss.metrics.tally import BSS_METRICS, Tally
from unhiss.pipeline.noise_floor import NoiseFloor

# The pesq package goes wrong from about 50 utterances on, so nothing longer is scored in one piece.
WHOLE_SECONDS = 36
SEGMENT_SECONDS = 15


class _Track:
    """A stream at the scoring rate, from which any number of samples can be taken."""

    def __init__(self, role: str, blocks: Iterable[Samples], channels: int) -> None:
        self.role, self._blocks = role, iter(blocks)
        self._held: Samples = np.empty((0, channels))

    def peek(self, count: int) -> Samples:
        parts, length = [self._held], len(self._held)
        while length < count and (block := next(self._blocks, None)) is not None:
            parts.append(block)
            length += len(block)
        self._held = np.concatenate(parts) if len(parts) > 1 else self._held
        return self._held[:count]

    def take(self, count: int) -> Samples:
        taken = self.peek(count)
        self._held = self._held[count:]
        return taken

    def advance(self, lag: int) -> None:
        """Move the stream `lag` samples earlier."""
        lead = np.zeros((max(0, -lag), self._held.shape[1]))
        self._blocks, self._held = sliced(chain([lead, self._held], self._blocks), max(0, lag)), self._held[:0]

    def remaining(self) -> int:
        return len(self._held) + sum(map(len, self._blocks))


def _scoring_rate(*rates: int) -> int:
    return 8_000 if min(rates) < 16_000 else 16_000


def evaluate(
    clean: str | PathLike[str],
    enhanced: str | PathLike[str],
    noisy: str | PathLike[str] | None = None,
    *,
    metrics: Collection[str] = METRICS,
    raw: RawFormat | None = None,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress = ignore,
    names: tuple[str, str, str] | None = None,
) -> Evaluation:
    """Score `enhanced` against `clean`. With `noisy`, score that too, and add SIR and SAR.

    `raw` is the format of those files that have no header. `names` stand for the three paths in errors.
    """

    def named_blocks(name: object, reader: AudioReader) -> Iterator[Samples]:
        with naming(name):
            yield from resampled(reader.blocks(), reader.info.rate, rate)

    paths = [Path(path) for path in (clean, enhanced, noisy) if path]
    with ExitStack() as stack:
        readers = {}
        for name, path, role in zip(names or paths, paths, ("reference", "output", "input"), strict=False):
            with naming(name):
                readers[role] = name, stack.enter_context(open_audio(path, raw=raw, limits=limits))
        infos = [reader.info for _, reader in readers.values()]
        rate = _scoring_rate(*(info.rate for info in infos))
        tracks = [_Track(role, named_blocks(*named), named[1].info.channels) for role, named in readers.items()]
        expected = (infos[0].length or infos[0].estimated_length or 0) * rate / infos[0].rate
        evaluation = _score(tracks, rate, metrics, lambda done: progress(done / max(done, expected)))
    evaluation.notes += [f"{role}: {note}" for role, (_, reader) in readers.items() for note in reader.notes]
    if infos[0].rate != infos[1].rate:
        evaluation.notes.append(f"the reference has {infos[0].rate} Hz and the output {infos[1].rate} Hz")
    return evaluation


def evaluate_arrays(
    clean: Samples,
    enhanced: Samples,
    noisy: Samples | None = None,
    *,
    rate: int,
    metrics: Collection[str] = METRICS,
    score_input: bool = True,
) -> Evaluation:
    """`evaluate` for arrays at one rate, shaped (samples,) or (samples, channels)."""
    arrays = zip(("reference", "output", "input"), (clean, enhanced, noisy), strict=True)
    blocks = {role: array.reshape(len(array), -1) for role, array in arrays if array is not None}
    for role, block in blocks.items():
        with naming(f"the {role}"):
            check_values(block, rate)
    tracks = [
        _Track(role, resampled([each], rate, _scoring_rate(rate)), each.shape[1]) for role, each in blocks.items()
    ]
    return _score(tracks, _scoring_rate(rate), metrics, ignore, score_input=score_input)


def _score(
    tracks: list[_Track], rate: int, metrics: Collection[str], samples_done: Progress, *, score_input: bool = True
) -> Evaluation:
    if unknown := [metrics] if isinstance(metrics, str) else sorted(set(metrics) - set(METRICS)):
        raise UsageError(f"metrics takes a list from {', '.join(METRICS)}, not {', '.join(map(repr, unknown))}")
    reference, *scored = tracks
    notes, whole = [], WHOLE_SECONDS * rate
    for track in scored:
        channels, expected = track.peek(0).shape[1], reference.peek(0).shape[1]
        if expected not in (1, channels):
            raise InputError(f"the reference has {expected} channels and the {track.role} has {channels}")
        if lag := find_lag(reference.peek(whole), track.peek(whole), rate):
            track.advance(lag)
            side = "later" if lag > 0 else "earlier"
            notes.append(
                f"the {track.role} is {1000 * abs(lag) / rate:.1f} ms {side} than the reference; aligned first"
            )

    tallies = [Tally(rate, metrics, knows_noise=len(scored) > 1) for _ in scored[: 1 + score_input]]
    floors = [NoiseFloor(rate) for _ in scored]
    step = whole
    if all(len(track.peek(whole + 1)) > whole for track in tracks):
        step = SEGMENT_SECONDS * rate
        notes.append(f"scored in segments of {SEGMENT_SECONDS} s")
    while available := min(len(track.peek(step + step // 3)) for track in tracks):
        # The last segment takes in a remainder that would be too short to score.
        clean, *estimates = [track.take(step if available == step + step // 3 else available) for track in tracks]
        for floor, estimate in zip(floors, estimates, strict=True):
            floor.add(estimate)
        for channel in range(estimates[0].shape[1]):
            speech, *mono = [np.ascontiguousarray(each[:, channel % each.shape[1]]) for each in (clean, *estimates)]
            projector = _projector(speech, mono[1] - speech if len(mono) > 1 else None, metrics)
            for tally, estimate in zip(tallies, mono, strict=False):
                tally.add(speech, estimate, projector)
        samples_done(floors[0].length)

    rest = [track.remaining() for track in tracks]
    for track, extra in zip(scored, rest[1:], strict=True):
        if difference := extra - rest[0]:
            size = f"{1000 * abs(difference) / rate:.1f} ms {'longer' if difference > 0 else 'shorter'}"
            notes.append(f"the {track.role} is {size} than the reference; scored the part that they share")
    scores = [t.scores().model_copy(update={"noise_db": f.level_db()}) for t, f in zip(tallies, floors, strict=False)]
    return Evaluation(output=scores[0], input=scores[1] if len(scores) > 1 else None, notes=notes)


def _projector(speech: Floats, noise: Floats | None, metrics: Collection[str]) -> Projector | None:
    if BSS_METRICS.isdisjoint(metrics) or len(speech) <= 2 * TAPS or not speech.any():
        return None
    needs_noise = noise is not None and noise.any() and ("sir" in metrics or "sar" in metrics)
    return Projector(speech, noise if needs_noise else None)

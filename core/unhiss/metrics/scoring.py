"""Scoring a recording of any length against its clean reference."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from unhiss.audio.blocks import resampled, sliced, with_context
from unhiss.audio.formats import RawFormat
from unhiss.audio.held import Held
from unhiss.audio.reader import check_shape, check_values, open_audio
from unhiss.base.arrays import Floats, Samples
from unhiss.base.errors import InputError, naming
from unhiss.base.progress import Progress, ignore
from unhiss.base.settings import DEFAULT_LIMITS, Limits
from unhiss.metrics import ratings, top_band
from unhiss.metrics.alignment import find_lag
from unhiss.metrics.bss_eval import TAPS, Projector
from unhiss.metrics.distill_mos import distill_mos
from unhiss.metrics.dnsmos import dnsmos
from unhiss.metrics.report import DNSMOS, METRICS, TOP_BAND, Evaluation, Scores, UnscorableError
from unhiss.metrics.table import Metric, added_metrics, all_metrics, check_metrics
from unhiss.metrics.tally import BSS_METRICS, Tally, measured
from unhiss.metrics.words import Recogniser
from unhiss.pipeline.noise_floor import NoiseFloor

# The pesq package goes wrong from about 50 utterances on, so nothing longer is scored in one piece.
WHOLE_SECONDS = 36
SEGMENT_SECONDS = 15
DEFAULT_RECOGNISER = Recogniser()
_ROLES = ("reference", "output", "input")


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


@dataclass
class _Sound:
    """A file or an array, which can be gone through more than once."""

    role: str
    rate: int
    channels: int
    seconds: float
    read: Callable[[], Iterable[Samples]]
    notes: list[str] = field(default_factory=list)
    lag_seconds: float = 0
    tick: Callable[[], None] = lambda: None

    def blocks(self, rate: int) -> Iterator[Samples]:
        for block in resampled(self.read(), self.rate, rate):
            self.tick()
            yield block

    def track(self, rate: int) -> _Track:
        track = _Track(self.role, self.blocks(rate), self.channels)
        if self.lag_seconds:
            track.advance(round(self.lag_seconds * rate))
        return track


def _file(role: str, path: Path, name: object, raw: RawFormat | None, limits: Limits) -> _Sound:
    def read() -> Iterator[Samples]:
        with naming(name), open_audio(path, raw=raw, limits=limits) as reader:
            yield from reader.blocks()
            sound.notes = reader.notes

    with naming(name), open_audio(path, raw=raw, limits=limits) as opened:
        info = opened.info
    sound = _Sound(role, info.rate, info.channels, (info.length or info.estimated_length or 0) / info.rate, read)
    return sound


def _array(role: str, samples: Any, rate: int, channel_axis: int | None) -> _Sound:
    with naming(f"the {role}"):
        block = Held.of(samples, channel_axis).block
        check_shape(rate, block.shape[1])
        check_values(block, rate)
    return _Sound(role, rate, block.shape[1], len(block) / rate, lambda: [block])


def evaluate(
    clean: str | PathLike[str] | None,
    enhanced: str | PathLike[str],
    noisy: str | PathLike[str] | None = None,
    *,
    metrics: Collection[str] | None = None,
    also: Collection[str] = (),
    transcript: str | None = None,
    recogniser: Recogniser = DEFAULT_RECOGNISER,
    score_input: bool = True,
    raw: RawFormat | None = None,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress = ignore,
    names: tuple[str, str, str] | None = None,
) -> Evaluation:
    """Score `enhanced` against `clean`, if there is one. With `noisy`, score that too, and add SIR and SAR.

    `metrics` take the place of the usual scores, and `also` adds to them.
    `raw` is the format of those files that have no header. `names` stand for the three paths in errors.
    """
    paths = (clean, enhanced, noisy)
    sounds = {
        role: _file(role, Path(path), name, raw, limits)
        for role, path, name in zip(_ROLES, paths, names or paths, strict=True)
        if path
    }
    evaluation = _evaluate(sounds, metrics, also, _Words(recogniser, transcript), progress, score_input)
    evaluation.notes += [f"{sound.role}: {note}" for sound in sounds.values() for note in sound.notes]
    if clean and sounds["reference"].rate != sounds["output"].rate:
        rates = sounds["reference"].rate, sounds["output"].rate
        evaluation.notes.append(f"the reference has {rates[0]} Hz and the output {rates[1]} Hz")
    return evaluation


def evaluate_arrays(
    clean: Any,
    enhanced: Any,
    noisy: Any = None,
    *,
    rate: int,
    metrics: Collection[str] | None = None,
    also: Collection[str] = (),
    transcript: str | None = None,
    recogniser: Recogniser = DEFAULT_RECOGNISER,
    score_input: bool = True,
    channel_axis: int | None = None,
) -> Evaluation:
    """`evaluate` for samples at one rate, in any form that `enhance_array` takes."""
    arrays = zip(_ROLES, (clean, enhanced, noisy), strict=True)
    sounds = {role: _array(role, each, rate, channel_axis) for role, each in arrays if each is not None}
    return _evaluate(sounds, metrics, also, _Words(recogniser, transcript), ignore, score_input)


@dataclass(frozen=True)
class _Words:
    recogniser: Recogniser
    transcript: str | None


def _usual_metrics(reference: _Sound | None) -> list[str]:
    top = TOP_BAND if reference and reference.rate >= top_band.LOWEST_REFERENCE_HZ else ()
    return [*METRICS, *top, *(name for name, each in added_metrics().items() if each.by_default)]


def _evaluate(
    sounds: dict[str, _Sound],
    metrics: Collection[str] | None,
    also: Collection[str],
    words: _Words,
    progress: Progress,
    score_input: bool,
) -> Evaluation:
    reference, scored = sounds.get("reference"), [sounds[role] for role in _ROLES[1:] if role in sounds]
    for names in (metrics or (), also):
        check_metrics(names)
    wanted = {
        name: all_metrics()[name] for name in (*(_usual_metrics(reference) if metrics is None else metrics), *also)
    }
    rate = 8_000 if min(each.rate for each in sounds.values()) < 16_000 else 16_000
    if reference:
        in_segments = [name for name, each in wanted.items() if each.needs_reference and name not in TOP_BAND]
        evaluation = _score(reference, scored, rate, in_segments, progress, score_input)
    else:
        reasons = {name: "there is no clean reference" for name, each in wanted.items() if each.needs_reference}
        rows = [Scores(noise_db=_noise_db(each), missing=reasons) for each in scored[: 1 + score_input]]
        evaluation = Evaluation(output=rows[0], input=rows[1] if len(rows) > 1 else None)

    for sound in sounds.values():  # A caller that watches for stalls must hear of the later passes too.
        sound.tick = lambda: progress(1)

    @cache
    def said() -> str:
        if words.transcript is not None:
            return words.transcript
        if not reference:
            raise UnscorableError("there is neither a transcript nor a clean reference")
        return words.recogniser.transcribe(reference.blocks(ratings.RATE))

    for sound, scores in zip(scored, filter(None, (evaluation.output, evaluation.input)), strict=False):
        heard = partial(sound.blocks, ratings.RATE)
        measures: dict[tuple[str, ...], Callable[[], list[float]]] = {
            DNSMOS: partial(dnsmos, heard()),
            ("distill_mos",): partial(distill_mos, heard()),
        }
        measures |= {TOP_BAND: partial(_top_band, reference, sound)} if reference else {}
        for name, each in wanted.items():
            measures |= (
                {(name,): partial(_alone, each, sound, rate)} if each.measure and not each.needs_reference else {}
            )
        for names, measure in measures.items():
            if not wanted.keys().isdisjoint(names):
                scores.add(names, measure)
        if "wer" in wanted:
            scores.add(["wer"], partial(_word_errors, scores, words.recogniser, said, heard()))
    return evaluation


def _noise_db(sound: _Sound) -> float | None:
    floor = NoiseFloor(sound.rate)
    for block in sound.read():
        floor.add(block)
    return floor.level_db()


def _word_errors(
    scores: Scores, recogniser: Recogniser, said: Callable[[], str], blocks: Iterable[Samples]
) -> list[float]:
    errors, scores.words = recogniser.errors(said(), recogniser.transcribe(blocks))
    return [100 * errors / scores.words]


def _alone(metric: Metric, sound: _Sound, rate: int) -> list[float]:
    segments = with_context(sound.blocks(rate), SEGMENT_SECONDS * rate, SEGMENT_SECONDS * rate // 3)
    found = [(measured(metric, None, each, rate), len(each)) for chunk, keep in segments for each in chunk[keep].T]
    values, lengths = zip(*found, strict=True)
    return [float(np.average(values, weights=lengths))]


def _top_band(reference: _Sound, sound: _Sound) -> list[float]:
    if reference.rate < top_band.LOWEST_REFERENCE_HZ:
        raise UnscorableError(f"the band above 8 kHz needs a reference of {top_band.LOWEST_REFERENCE_HZ} Hz or more")
    tally, tracks = top_band.TopBand(reference.rate), [each.track(top_band.RATE) for each in (reference, sound)]
    while length := min(len(track.peek(SEGMENT_SECONDS * top_band.RATE)) for track in tracks):
        clean, estimate = (track.take(length) for track in tracks)
        for channel in range(sound.channels):
            tally.add(clean[:, channel % reference.channels], estimate[:, channel])
    if not (values := tally.values()):
        raise UnscorableError("the reference is silent, or shorter than 20 ms")
    return values


def _score(
    clean_sound: _Sound,
    sounds: list[_Sound],
    rate: int,
    metrics: Collection[str],
    progress: Progress,
    score_input: bool,
) -> Evaluation:
    tracks = [each.track(rate) for each in (clean_sound, *sounds)]
    reference, *scored = tracks
    notes, whole = [], WHOLE_SECONDS * rate
    for sound, track in zip(sounds, scored, strict=True):
        if clean_sound.channels not in (1, sound.channels):
            raise InputError(
                f"the reference has {clean_sound.channels} channels and the {track.role} has {sound.channels}"
            )
        if lag := find_lag(reference.peek(whole), track.peek(whole), rate):
            track.advance(lag)
            sound.lag_seconds, side = lag / rate, "later" if lag > 0 else "earlier"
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
        progress(floors[0].length / max(floors[0].length, clean_sound.seconds * rate))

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

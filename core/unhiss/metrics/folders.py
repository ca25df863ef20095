"""Scoring several systems' folders, whose files are paired by their path without the extension."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from unhiss.audio.reader import probe
from unhiss.base.errors import InputError, UsageError, naming
from unhiss.batch.processes import CRASHED, map_in_processes
from unhiss.batch.sources import Source, is_clutter, walk
from unhiss.metrics.report import Evaluation
from unhiss.metrics.scoring import evaluate
from unhiss.metrics.words import Recogniser

_FILES_WORTH_A_PROCESS = 4

Index = dict[str, list[Source]]


@dataclass(frozen=True)
class Utterance:
    """Every file that has one name, in each folder."""

    stem: str
    outputs: Index
    """By system."""
    partners: Index
    """For "clean" and "noisy", if they were given."""
    transcript: str | None


@dataclass(frozen=True)
class Failure:
    name: str
    message: str


@dataclass
class Outcome:
    """Of one utterance. Each part is by system."""

    name: str
    expected: bool = False
    """Every system should have an output for it."""
    scored: dict[str, tuple[str, Evaluation]] = field(default_factory=dict)
    """The output's own name, and its scores. The first also has those of the input."""
    failed: dict[str, Failure] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """The paths of outputs that are no recordings."""


def stem_of(name: str) -> str:
    return str(PurePosixPath(name).with_suffix(""))


def _index(root: Path) -> Index:
    index: Index = {}
    for source in walk(root):
        if source.named_directly or not is_clutter(source.name):
            index.setdefault("" if source.named_directly else stem_of(source.name), []).append(source)
    return index


def pair_up(
    systems: Mapping[str, Path], clean: Path | None, noisy: Path | None, transcripts: Mapping[str, str] | None = None
) -> list[Utterance]:
    roots = {role: root for role, root in {"clean": clean, "noisy": noisy}.items() if root}
    if absent := [root for root in (*systems.values(), *roots.values()) if not root.exists()]:
        raise UsageError(f"{absent[0]}: no such file or folder")
    if len({root.is_dir() for root in (*systems.values(), *roots.values())}) > 1:
        raise UsageError("give files throughout, or folders throughout")
    outputs, partners = ({key: _index(root) for key, root in each.items()} for each in (systems, roots))
    if empty := [roots[role] for role, index in partners.items() if not index]:
        raise InputError(f"{empty[0]}: the folder is empty")

    def utterance(stem: str) -> Utterance:
        own, others = ({key: index.get(stem, []) for key, index in each.items()} for each in (outputs, partners))
        names = [source.name for sources in (*others.values(), *own.values()) for source in sources]
        keys = (key for name in names for key in (name, stem_of(name), PurePosixPath(name).stem))
        return Utterance(
            stem,
            own,
            others,
            next((transcripts[key] for key in keys if key in transcripts), None) if transcripts else None,
        )

    # The reference says which outputs there should be, or failing that the input.
    indexes = [*list(partners.values())[:1], *outputs.values()]
    return list(map(utterance, sorted({stem for index in indexes for stem in index})))


def _is_stray(source: Source) -> bool:
    try:
        source.check_readable()
        probe(source.path)
    except InputError as error:
        return source.is_stray(error)
    return False


def _partner(output: Source, role: str, found: Sequence[Source] | None) -> Path | None:
    if found is None:
        return None
    found = [each for each in found if each.name == output.name] or found
    if len(found) != 1:
        raise InputError(f"{output.path}: {'several' if found else 'no'} {role} files have this name")
    with naming(found[0].path):
        found[0].check_readable()
    return found[0].path


@dataclass(frozen=True)
class Scoring:
    metrics: Collection[str] | None
    also: Collection[str]
    recogniser: Recogniser
    has_transcripts: bool


def _outcomes(utterance: Utterance, scoring: Scoring) -> list[Outcome]:
    """One, unless the reference has several recordings with this stem, such as a.wav and a.flac."""
    # A transcript may lie beside its recording.
    strays = [each for found in utterance.outputs.values() for each in found if _is_stray(each)]
    outputs = {key: [each for each in found if each not in strays] for key, found in utterance.outputs.items()}
    partners = {key: [each for each in found if not _is_stray(each)] for key, found in utterance.partners.items()}
    guides = next(iter(partners.values()), None)
    names = [each.name for each in guides or max(outputs.values(), key=len)]
    outcomes = []
    for name in names:
        outcome = Outcome(name, expected=guides is None or bool(guides))
        for system, found in outputs.items():
            own = [each for each in found if each.name == name or len(names) == 1]
            if len(own) > 1:
                outcome.failed[system] = Failure(name, f"{own[0].path}: several outputs have this name")
            elif own:
                _score(outcome, system, own[0], partners, utterance.transcript, scoring)
            elif outcome.expected:
                outcome.missing.append(system)
        outcomes.append(outcome)
    return [*outcomes, Outcome(utterance.stem, skipped=[str(each.path) for each in strays])]


def _score(
    outcome: Outcome, system: str, output: Source, partners: Index, transcript: str | None, scoring: Scoring
) -> None:
    try:
        with naming(output.path):
            output.check_readable()
        clean, noisy = (_partner(output, role, partners.get(role)) for role in ("clean", "noisy"))
        if scoring.has_transcripts and transcript is None:
            raise InputError(f"{output.path}: no transcript has this name")
        scores = evaluate(
            clean,
            output.path,
            noisy,
            metrics=scoring.metrics,
            also=scoring.also,
            transcript=transcript,
            recogniser=scoring.recogniser,
            score_input=not outcome.scored,
        )
        outcome.scored[system] = output.name, scores
    except InputError as error:
        outcome.failed[system] = Failure(output.name, str(error))


def _crashed(utterance: Utterance) -> list[Outcome]:
    found = {system: sources[0] for system, sources in utterance.outputs.items() if sources}
    failed = {system: Failure(each.name, f"{each.path}: {CRASHED}") for system, each in found.items()}
    return [Outcome(utterance.stem, expected=True, failed=failed)]


def evaluate_all(utterances: Sequence[Utterance], scoring: Scoring, jobs: int) -> Iterator[list[Outcome]]:
    score = partial(_outcomes, scoring=scoring)
    if jobs == 1 or len(utterances) < jobs * _FILES_WORTH_A_PROCESS:
        return map(score, utterances)
    return map_in_processes(score, utterances, jobs, _crashed)

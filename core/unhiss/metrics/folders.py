"""Scoring folders, whose files are paired by their path without the extension."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from unhiss.audio.reader import open_audio, probe
from unhiss.base.errors import InputError, UsageError, naming
from unhiss.batch.processes import CRASHED, map_in_processes
from unhiss.batch.sources import Source, is_clutter, walk
from unhiss.metrics.dnsmos import add_dnsmos
from unhiss.metrics.report import Evaluation, Scores
from unhiss.metrics.scoring import evaluate
from unhiss.pipeline.noise_floor import NoiseFloor

_FILES_WORTH_A_PROCESS = 4


@dataclass(frozen=True)
class Pair:
    enhanced: Source
    partners: dict[str, list[Source]]
    """For "clean" and "noisy", if they were given, every file that has the same name."""

    @property
    def name(self) -> str:
        return self.enhanced.name


def _stem(source: Source) -> str:
    return str(PurePosixPath(source.name).with_suffix(""))


def pair_up(enhanced: Path, clean: Path | None, noisy: Path | None) -> list[Pair]:
    indexes: dict[str, dict[str, list[Source]]] = {}
    for role, root in {"clean": clean, "noisy": noisy}.items():
        if root and root.is_dir() != enhanced.is_dir():
            raise UsageError("give files throughout, or folders throughout")
        for source in walk(root) if root else ():
            indexes.setdefault(role, {}).setdefault("" if source.named_directly else _stem(source), []).append(source)
        if root and role not in indexes:
            raise InputError(f"{root}: the folder is empty")
    return [
        Pair(
            source,
            {role: index.get("" if source.named_directly else _stem(source), []) for role, index in indexes.items()},
        )
        for source in walk(enhanced)
        if source.named_directly or not is_clutter(source.name)
    ]


def _is_stray(source: Source) -> bool:
    try:
        source.check_readable()
        probe(source.path)
    except InputError as error:
        return source.is_stray(error)
    return False


def _partner(pair: Pair, role: str) -> Path | None:
    if role not in pair.partners:
        return None
    found = pair.partners[role]
    if len(found) > 1:  # A transcript may lie beside its recording.
        found = [each for each in found if each.name == pair.name] or [each for each in found if not _is_stray(each)]
    if len(found) != 1:
        raise InputError(f"{pair.enhanced.path}: {'several' if found else 'no'} {role} files have this name")
    with naming(found[0].path):
        found[0].check_readable()
    return found[0].path


def _noise_only(path: Path) -> Scores:
    with naming(path), open_audio(path) as reader:
        floor = NoiseFloor(reader.info.rate)
        for block in reader.blocks():
            floor.add(block)
    return Scores.without_reference(floor.level_db())


def evaluate_pair(pair: Pair, dnsmos: bool) -> Evaluation | str | None:
    """The scores, or what went wrong, or None for a file that is no recording."""
    try:
        with naming(pair.enhanced.path):
            pair.enhanced.check_readable()
        clean, noisy = _partner(pair, "clean"), _partner(pair, "noisy")
        if clean:
            result = evaluate(clean, pair.enhanced.path, noisy)
        else:
            result = Evaluation(output=_noise_only(pair.enhanced.path), input=_noise_only(noisy) if noisy else None)
        for scores, path in ((result.output, pair.enhanced.path), (result.input, noisy)):
            if dnsmos and scores and path:
                add_dnsmos(scores, path)
        return result
    except InputError as error:
        return None if _is_stray(pair.enhanced) else str(error)


def evaluate_all(pairs: Sequence[Pair], jobs: int, *, dnsmos: bool = False) -> Iterator[Evaluation | str | None]:
    score = partial(evaluate_pair, dnsmos=dnsmos)
    if jobs == 1 or len(pairs) < jobs * _FILES_WORTH_A_PROCESS:
        return map(score, pairs)
    return map_in_processes(score, pairs, jobs, lambda pair: f"{pair.enhanced.path}: {CRASHED}")

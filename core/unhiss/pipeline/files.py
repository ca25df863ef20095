"""Enhancing one file."""

import os
import shutil
from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import Field

from unhiss.audio.info import AudioInfo, Target
from unhiss.audio.reader import open_audio
from unhiss.audio.targets import choose_target, format_of_output, named_format
from unhiss.audio.writer import create_audio
from unhiss.base.atomic import atomic_path
from unhiss.base.errors import InputError, naming
from unhiss.base.progress import Progress, ignore, part_of
from unhiss.base.settings import DEFAULT_LIMITS, Device, Limits
from unhiss.methods.catalogue import ModelLike, load_model
from unhiss.methods.model import Model
from unhiss.pipeline.model_names import model_name
from unhiss.pipeline.options import DEFAULT_OPTIONS, EnhanceOptions, Span, picked
from unhiss.pipeline.own_noise import noise_model
from unhiss.pipeline.pieces import CleanedPieces, FromPieces
from unhiss.pipeline.plan import Plan, plan_stages
from unhiss.pipeline.report import Report
from unhiss.pipeline.runner import Runner
from unhiss.pipeline.stages.level import SpeechLevel
from unhiss.pipeline.stages.loudness import Loudness
from unhiss.pipeline.survey import snr_of
from unhiss.pipeline.track import Measures, clean_track, expected_length

_SURVEY_SHARE = 0.15  # Of the progress.


class EnhanceResult(Report):
    output: Path
    noise_output: Path | None = None
    input_peaks: list[float] = Field([], repr=False, exclude=True, description="At even steps of time, to draw.")
    output_peaks: list[float] = Field([], repr=False, exclude=True)


def enhance(
    source: str | PathLike[str],
    output: str | PathLike[str],
    *,
    model: ModelLike = None,
    options: EnhanceOptions = DEFAULT_OPTIONS,
    noise_output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    device: Device = "auto",
    threads: int = 1,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress = ignore,
) -> EnhanceResult:
    """Clean a file. The extension of `output` picks the format; the input's own keeps the input's format.

    A format that cannot be written well becomes FLAC, so look at the result for the path.
    """
    source, output = Path(source), Path(output)
    options = options.model_copy(update={"format": format_of_output(output, source, options.format)})
    outputs = [OutputName(Path(path)) for path in (output, noise_output) if path]
    with naming(source):
        return enhance_file(
            source, outputs, model, options, overwrite, device=device, threads=threads, limits=limits, progress=progress
        )


class OutputName:
    """Where a result goes: to `path`, or to `stem` with a new extension if its format has to change."""

    def __init__(self, path: Path, stem: str | None = None) -> None:
        self.path, self.stem = path, stem or path.stem

    def with_format(self, new_suffix: str | None) -> Path:
        fits = new_suffix is None or named_format(self.path) == new_suffix[1:]
        return self.path if fits else self.path.with_name(f"{self.stem}{new_suffix}")


def enhance_file(
    source: Path,
    outputs: list[OutputName],
    model: ModelLike,
    options: EnhanceOptions,
    overwrite: bool,
    *,
    device: Device = "auto",
    threads: int = 1,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress = ignore,
    pieces: CleanedPieces | None = None,
) -> EnhanceResult:
    """`enhance` for callers that plan names themselves. A second output gets the noise. Errors do not name the file."""
    with open_audio(source, raw=options.raw, limits=limits) as main, ExitStack() as stack:
        numbers = track_numbers(main.info, options)
        again = partial(open_audio, source, raw=options.raw, limits=limits)
        readers = [main if each == main.info.track else stack.enter_context(again(track=each)) for each in numbers]
        targets = _targets(source, [each.info for each in readers], options, len(outputs))
        del readers[len(targets[0].tracks) :]
        paths = [name.with_format(target.suffix) for name, target in zip(outputs, targets, strict=True)]
        check_free(paths, source, overwrite)

        surveying = _SURVEY_SHARE * (options.skip_above_snr is not None)
        untouched = not pieces and is_clean_enough(source, numbers, options, limits, part_of(progress, 0, surveying))
        wanted = options.model_copy(update={"max_attenuation": 0, "noise_from": None}) if untouched else options
        writers = []
        if untouched and len(paths) == 1 and _stays_as_it_is(targets[0], main.info, options):
            shutil.copyfile(source, stack.enter_context(atomic_path(paths[0])))  # A codec would lose more of it.
        else:
            for path, target in zip(paths, targets, strict=True):
                keep_metadata = not options.range and path == paths[0]
                writers.append(stack.enter_context(create_audio(path, target, source, keep_metadata=keep_metadata)))

        reports, speech_level, share = [], SpeechLevel(), (1 - surveying) / len(readers)
        for number, (reader, written) in enumerate(zip(readers, targets[0].tracks, strict=True)):
            info, own_model = reader.info, model_for(source, reader.info, model, wanted, limits)
            plan = plan_stages(wanted, own_model, info, device, written, speech_level)
            runner = Runner(
                [FromPieces(plan.cleaning, pieces, info.track), *plan.finishing] if pieces else plan.stages,
                info.rate,
                info.channels,
                threads=threads,
                length=expected_length(info, options.span),
                progress=part_of(progress, surveying + number * share, surveying + (number + 1) * share),
                scratch=paths[0].parent,
            )
            measures = clean_track(reader, runner, options.span, writers)
            label = f"track {info.track + 1}: " if info.tracks > 1 else ""
            notes = [label + note for note in reader.notes + plan.notes + runner.notes]
            reports.append(
                _result(
                    paths, info, plan, *measures, model=model_name(own_model), notes=notes, events=runner.events.timed()
                )
            )
    events = sorted((event for each in reports for event in each.events), key=lambda each: each.start)
    notes = [note for each in reports for note in each.notes] + (writers[0].notes if writers else [])
    return reports[0].model_copy(
        update={"settings": options.in_force, "untouched": untouched, "events": events, "notes": notes}
    )


def _targets(source: Path, tracks: list[AudioInfo], options: EnhanceOptions, count: int) -> list[Target]:
    """For the result, and for the noise."""
    choose = partial(choose_target, source, wanted=options.format, bit_rate=options.bit_rate, lossless=options.lossless)
    result = choose(tracks, sound_only=options.range is not None)
    held = tracks[: len(result.tracks)]  # The format may hold only one.
    return [result, *(choose(held, sound_only=True) for _ in range(1, count))]


def _stays_as_it_is(target: Target, source: AudioInfo, options: EnhanceOptions) -> bool:
    changed = options.level or options.loudness is not None or options.range or options.bit_rate
    return not (changed or target.suffix) and target.tracks[0].codec == source.codec


def _result(
    paths: list[Path], info: AudioInfo, plan: Plan, before: Measures, after: Measures, **known: Any
) -> EnhanceResult:
    gain_db = sum(each.gain_db or 0 for each in plan.stages if isinstance(each, Loudness))
    noisy, cleaned, length = before.noise.level_db(), after.noise.level_db(), info.length or info.estimated_length
    return EnhanceResult(
        output=paths[0],
        noise_output=paths[1] if len(paths) > 1 else None,
        seconds=before.noise.length / info.rate,
        recording_seconds=length and length / info.rate,
        input_noise_db=noisy,
        output_noise_db=cleaned,
        noise_reduction_db=None if noisy is None or cleaned is None else round(noisy + gain_db - cleaned, 1),
        input_lufs=before.lufs,
        output_lufs=after.lufs,
        gain_db=round(gain_db, 2),
        input_peaks=before.outline.peaks(),
        output_peaks=after.outline.peaks(),
        **known,
    )


def model_for(source: Path, info: AudioInfo, model: ModelLike, options: EnhanceOptions, limits: Limits) -> Model:
    if options.noise_from:
        return noise_model(source, Span.parse(options.noise_from), model, options.raw, limits, info.track)
    return load_model(model)


def is_clean_enough(
    source: Path, tracks: list[int], options: EnhanceOptions, limits: Limits, progress: Progress
) -> bool:
    """Whether `skip_above_snr` holds for each of those tracks. A range is judged by the whole."""
    if options.skip_above_snr is None:
        return False
    for number, track in enumerate(tracks):
        with open_audio(source, raw=options.raw, limits=limits, track=track) as reader:
            snr_db = snr_of(reader, part_of(progress, number / len(tracks), (number + 1) / len(tracks)))
        if snr_db is None or snr_db < options.skip_above_snr:
            return False
    return True


def track_numbers(main: AudioInfo, options: EnhanceOptions) -> list[int]:
    """Those to clean. The first is the one that the result's figures describe, and the only one of an excerpt."""
    numbers = sorted(picked(options.tracks or "all", main.tracks, "sound track"), key=lambda each: each != main.track)
    return numbers[:1] if options.range else numbers


def check_free(paths: list[Path], source: Path, overwrite: bool) -> None:
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("the result and the removed noise would have the same name")
    for path in paths:
        if path.exists() and path.samefile(source):
            raise InputError("the output would replace the input")
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path} exists already; ask to overwrite it")

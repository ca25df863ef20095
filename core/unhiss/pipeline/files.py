"""Enhancing one file."""

import os
from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path

from pydantic import BaseModel, Field

from unhiss.audio.info import AudioInfo
from unhiss.audio.reader import open_audio
from unhiss.audio.targets import choose_target, format_of_output, named_format
from unhiss.audio.writer import create_audio
from unhiss.base.errors import InputError, naming
from unhiss.base.progress import Progress, ignore, part_of
from unhiss.base.settings import DEFAULT_LIMITS, Device, Limits
from unhiss.methods.catalogue import ModelLike, load_model
from unhiss.pipeline.options import DEFAULT_OPTIONS, EnhanceOptions, Span, picked
from unhiss.pipeline.own_noise import noise_model
from unhiss.pipeline.plan import plan_stages
from unhiss.pipeline.runner import Runner
from unhiss.pipeline.track import clean_track, expected_length


class EnhanceResult(BaseModel):
    output: Path
    noise_output: Path | None = None
    seconds: float
    input_noise_db: float | None = Field(description="Estimated noise level, in dB below full scale.")
    output_noise_db: float | None = Field(description="The same afterwards, before any change of loudness.")
    notes: list[str] = Field(description="What was wrong with the input, or could not be kept.")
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
) -> EnhanceResult:
    """`enhance` for callers that plan names themselves. A second output gets the noise. Errors do not name the file."""
    with open_audio(source, raw=options.raw, limits=limits) as main, ExitStack() as stack:
        is_excerpt, readers = options.span is not None, []
        for number in _track_numbers(main.info, options):
            again = open_audio(source, raw=options.raw, limits=limits, track=number)
            readers.append(main if number == main.info.track else stack.enter_context(again))
        choose = partial(choose_target, source, wanted=options.format, bit_rate=options.bit_rate)
        targets = [choose([each.info for each in readers], sound_only=is_excerpt)]
        del readers[len(targets[0].tracks) :]  # The format may hold only one.
        targets += [choose([each.info for each in readers], sound_only=True) for _ in outputs[1:]]
        paths = [name.with_format(target.suffix) for name, target in zip(outputs, targets, strict=True)]
        check_free(paths, source, overwrite)
        writers = [
            stack.enter_context(create_audio(path, target, source, keep_metadata=not is_excerpt and path == paths[0]))
            for path, target in zip(paths, targets, strict=True)
        ]
        reports = []
        for number, (reader, written) in enumerate(zip(readers, targets[0].tracks, strict=True)):
            info, own_model = reader.info, model
            if options.noise_from:
                own_model = noise_model(source, Span.parse(options.noise_from), model, options.raw, limits, info.track)
            plan = plan_stages(options, load_model(own_model), info, device, written)
            runner = Runner(
                plan.stages,
                info.rate,
                info.channels,
                threads=threads,
                length=expected_length(info, options.span),
                progress=part_of(progress, number / len(readers), (number + 1) / len(readers)),
                scratch=paths[0].parent,
            )
            reports.append(clean_track(reader, runner, options.span, writers))
            label = f"track {info.track + 1}: " if info.tracks > 1 else ""
            reports[-1].notes = [label + note for note in reader.notes + plan.notes + runner.notes]
    first = reports[0]
    return EnhanceResult(
        output=paths[0],
        noise_output=paths[1] if len(paths) > 1 else None,
        seconds=first.before.length / readers[0].info.rate,
        input_noise_db=first.before.level_db(),
        output_noise_db=first.after.level_db(),
        notes=[note for report in reports for note in report.notes] + writers[0].notes,
        input_peaks=first.outlines[0].peaks(),
        output_peaks=first.outlines[1].peaks(),
    )


def _track_numbers(main: AudioInfo, options: EnhanceOptions) -> list[int]:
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

"""Enhancing one recording, from a file or an array."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from unhiss.audio.blocks import sliced
from unhiss.audio.info import AudioInfo
from unhiss.audio.reader import AudioReader, check_shape, check_values, open_audio
from unhiss.audio.targets import choose_target, format_of_output, named_format
from unhiss.audio.writer import create_audio
from unhiss.base.arrays import Samples
from unhiss.base.errors import InputError, UsageError, naming
from unhiss.base.progress import Progress, ignore
from unhiss.base.settings import DEFAULT_LIMITS, Device, Limits
from unhiss.methods.catalogue import ModelLike, load_model
from unhiss.pipeline.envelope import Envelope
from unhiss.pipeline.noise_floor import NoiseFloor
from unhiss.pipeline.options import EnhanceOptions, Span
from unhiss.pipeline.own_noise import noise_model
from unhiss.pipeline.plan import plan_stages
from unhiss.pipeline.runner import Observer, Runner

DEFAULT_OPTIONS = EnhanceOptions()


class EnhanceResult(BaseModel):
    output: Path
    noise_output: Path | None = None
    seconds: float
    input_noise_db: float | None = Field(description="Estimated noise level, in dB below full scale.")
    output_noise_db: float | None = Field(description="The same afterwards, before any change of loudness.")
    notes: list[str] = Field(description="What was wrong with the input, or could not be kept.")
    input_peaks: list[float] = Field([], repr=False, exclude=True, description="At even steps of time, to draw.")
    output_peaks: list[float] = Field([], repr=False, exclude=True)


def enhance_array(
    samples: Samples,
    rate: int,
    *,
    model: ModelLike = None,
    options: EnhanceOptions = DEFAULT_OPTIONS,
    device: Device = "auto",
) -> Samples:
    """Clean float samples, (samples,) or (samples, channels). The result has the same shape and type."""
    if options.format or options.range or options.raw or options.noise_from or options.loudness is not None:
        raise UsageError("format, range, raw, noise_from and loudness apply to files only")
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2) or not samples.size:
        raise InputError("samples must be floats, shaped (samples,) or (samples, channels), and not empty")
    block = samples.reshape(len(samples), -1)
    check_shape(rate, block.shape[1])
    check_values(block, rate)
    runner = Runner(plan_stages(options, load_model(model), rate, block.shape[1], device), rate, block.shape[1])
    cleaned = np.concatenate(list(runner.run([block])))
    return cleaned.astype(samples.dtype, copy=False).reshape(samples.shape)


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
    with open_audio(source, raw=options.raw, limits=limits) as reader, ExitStack() as stack:
        info, span = reader.info, options.span
        target = choose_target(info, options.format, excerpt=span is not None)
        paths = [name.with_format(target.suffix) for name in outputs]
        check_free(paths, source, overwrite)
        if options.noise_from:
            model = noise_model(source, Span.parse(options.noise_from), model, options.raw, limits)
        writer, *noise_writers = [
            stack.enter_context(create_audio(path, target, reader, keep_metadata=span is None and path == paths[0]))
            for path in paths
        ]
        runner = Runner(
            plan_stages(options, load_model(model), info.rate, info.channels, device),
            info.rate,
            info.channels,
            threads=threads,
            length=_expected_length(info, span),
            progress=progress,
            scratch=paths[0].parent,
        )
        before, after = NoiseFloor(info.rate), NoiseFloor(info.rate)
        outlines = Envelope(info.rate), Envelope(info.rate)

        def observe(noisy: Samples, cleaned: Samples) -> None:
            for floor, outline, samples in zip((before, after), outlines, (noisy, cleaned), strict=True):
                floor.add(samples)
                outline.add(samples)
            for noise_writer in noise_writers:
                noise_writer.write(noisy - cleaned)

        for block in _run(runner, reader, span, observe):
            writer.write(block)
        if not before.length:
            raise InputError("the range starts after the recording ends")
    return EnhanceResult(
        output=paths[0],
        noise_output=paths[1] if noise_writers else None,
        seconds=before.length / info.rate,
        input_noise_db=before.level_db(),
        output_noise_db=after.level_db(),
        notes=reader.notes + runner.notes + writer.notes,
        input_peaks=outlines[0].peaks(),
        output_peaks=outlines[1].peaks(),
    )


def check_free(paths: list[Path], source: Path, overwrite: bool) -> None:
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("the result and the removed noise would have the same name")
    for path in paths:
        if path.exists() and path.samefile(source):
            raise InputError("the output would replace the input")
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path} exists already; ask to overwrite it")


def _expected_length(info: AudioInfo, span: Span | None) -> float:
    length = info.length or info.estimated_length or math.inf
    return max(1, min(length, span.end * info.rate) - span.start * info.rate if span else length)


def _run(runner: Runner, reader: AudioReader, span: Span | None, observe: Observer) -> Iterator[Samples]:
    """Over the whole recording, or over a part with the context that it has in a whole run."""
    if span is None:
        return runner.run(reader.blocks(), observe)
    start = round(span.start * reader.info.rate)
    lead = min(start, runner.margin)
    stop = None if math.isinf(span.end) else lead + max(1, round(span.end * reader.info.rate) - start)
    blocks = sliced(reader.blocks(start - lead), 0, stop and stop + runner.margin)
    return runner.run(blocks, observe, start - lead, slice(lead, stop))

"""Enhancing one recording, from a file or an array."""

import math
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from unhiss.arrays import Samples
from unhiss.audio.blocks import sliced
from unhiss.audio.info import BLOCK_SAMPLES, AudioInfo
from unhiss.audio.reader import AudioReader, check_shape, check_values, open_audio
from unhiss.audio.targets import choose_target, format_of_output, named_format
from unhiss.audio.writer import AudioWriter, create_audio
from unhiss.enhancement.denoiser import Denoiser
from unhiss.errors import InputError, UsageError, naming
from unhiss.methods.interface import Device
from unhiss.metrics.envelope import Envelope
from unhiss.metrics.noise_floor import NoiseFloor
from unhiss.models.catalogue import ModelLike, load_model
from unhiss.options import EnhanceOptions, Span
from unhiss.progress import Progress, ignore
from unhiss.settings import DEFAULT_LIMITS, Limits

DEFAULT_OPTIONS = EnhanceOptions()
Pairs = Iterator[tuple[Samples, Samples]]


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
    denoiser = Denoiser(load_model(model), rate, block.shape[1], options, device)
    cleaned = np.concatenate([noisy - noise for noisy, noise in denoiser.split([block])])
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
            from unhiss.training.own_noise import noise_model  # Training is built on this module.

            model = noise_model(source, Span.parse(options.noise_from), model, device, options.raw, limits)
        writer, *noise_writers = [
            stack.enter_context(create_audio(path, target, reader, keep_metadata=span is None and path == paths[0]))
            for path in paths
        ]
        denoiser = Denoiser(load_model(model), info.rate, info.channels, options, device)
        pairs = _excerpt(reader, denoiser, span, threads) if span else denoiser.split(reader.blocks(), threads)
        expected, before, after = _expected_length(info, span), NoiseFloor(info.rate), NoiseFloor(info.rate)
        outlines = Envelope(info.rate), Envelope(info.rate)

        def cleaned_blocks() -> Iterator[Samples]:
            for noisy, noise in pairs:
                cleaned = noisy - noise
                before.add(noisy)
                after.add(cleaned)
                outlines[0].add(noisy)
                outlines[1].add(cleaned)
                for noise_writer in noise_writers:
                    noise_writer.write(noise)
                progress(min(1, before.length / expected))
                yield cleaned

        if options.loudness is None:
            for block in cleaned_blocks():
                writer.write(block)
        else:
            _write_at_loudness(cleaned_blocks(), writer, info, options.loudness, paths[0].parent)
    return EnhanceResult(
        output=paths[0],
        noise_output=paths[1] if noise_writers else None,
        seconds=before.length / info.rate,
        input_noise_db=before.level_db(),
        output_noise_db=after.level_db(),
        notes=reader.notes + writer.notes,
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


def _excerpt(reader: AudioReader, denoiser: Denoiser, span: Span, threads: int) -> Pairs:
    """A part of the result, with the context and the frames that it has in a whole run."""
    rate, channels = reader.info.rate, reader.info.channels
    start = round(span.start * rate)
    lead = start - max(0, start - denoiser.margin) // denoiser.hop * denoiser.hop
    stop = None if math.isinf(span.end) else lead + max(1, round(span.end * rate) - start)
    pairs = denoiser.split(sliced(reader.blocks(start - lead), 0, stop and stop + denoiser.margin), threads)
    both = None
    for both in sliced((np.hstack(pair) for pair in pairs), lead, stop):
        yield both[:, :channels], both[:, channels:]
    if both is None:
        raise InputError("the range starts after the recording ends")


def _write_at_loudness(
    blocks: Iterable[Samples], writer: AudioWriter, info: AudioInfo, lufs: float, folder: Path
) -> None:
    from unhiss.audio.loudness import amplified, gain_to_reach  # scipy.signal is slow to load.

    with tempfile.TemporaryFile(dir=folder) as spool:
        spool.writelines(block.astype(np.float32).tobytes() for block in blocks)

        def replay() -> Iterator[Samples]:
            spool.seek(0)
            while data := spool.read(4 * info.channels * BLOCK_SAMPLES):
                yield np.frombuffer(data, np.float32).reshape(-1, info.channels)

        gain_db, note = gain_to_reach(lufs, replay, info.rate, info.channels)
        writer.notes += [note] if note else []
        for block in replay() if gain_db is None else amplified(replay(), gain_db, info.rate):
            writer.write(block)

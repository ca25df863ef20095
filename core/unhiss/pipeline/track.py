"""One sound track's way from its reader, through the stages, to the writers."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from unhiss.audio.blocks import sliced
from unhiss.audio.info import AudioInfo
from unhiss.audio.reader import AudioReader
from unhiss.audio.writer import AudioWriter
from unhiss.base.arrays import Samples
from unhiss.base.errors import InputError
from unhiss.pipeline.envelope import Envelope
from unhiss.pipeline.noise_floor import NoiseFloor
from unhiss.pipeline.options import Span
from unhiss.pipeline.runner import Observer, Runner


class TrackReport:
    def __init__(self, rate: int) -> None:
        self.before, self.after = NoiseFloor(rate), NoiseFloor(rate)
        self.outlines = Envelope(rate), Envelope(rate)
        self.notes: list[str] = []

    def add(self, noisy: Samples, cleaned: Samples) -> None:
        for floor, outline, samples in zip((self.before, self.after), self.outlines, (noisy, cleaned), strict=True):
            floor.add(samples)
            outline.add(samples)


def clean_track(reader: AudioReader, runner: Runner, span: Span | None, writers: Sequence[AudioWriter]) -> TrackReport:
    """The first writer gets the result, and a second one the noise that was removed."""
    report = TrackReport(reader.info.rate)
    with ExitStack() as stack:
        write, *noise_writes = [stack.enter_context(each.track(reader.info.rate)) for each in writers]

        def observe(noisy: Samples, cleaned: Samples) -> None:
            report.add(noisy, cleaned)
            for write_noise in noise_writes:
                write_noise(noisy - cleaned)

        for block in _run(runner, reader, span, observe):
            write(block)
        if not report.before.length:
            raise InputError("the range starts after the recording ends")
    return report


def expected_length(info: AudioInfo, span: Span | None) -> float:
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

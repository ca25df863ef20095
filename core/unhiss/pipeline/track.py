"""One sound track's way from its reader, through the stages, to the writers."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from unhiss.audio.blocks import sliced
from unhiss.audio.info import AudioInfo
from unhiss.audio.loudness import Meter
from unhiss.audio.reader import AudioReader
from unhiss.audio.speakers import loudness_weights
from unhiss.audio.writer import AudioWriter
from unhiss.base.arrays import Samples
from unhiss.base.errors import PastTheEndError
from unhiss.pipeline.envelope import Envelope
from unhiss.pipeline.noise_floor import NoiseFloor
from unhiss.pipeline.options import Span
from unhiss.pipeline.runner import Observer, Runner


class Measures:
    """Of the input, or of the result."""

    def __init__(self, info: AudioInfo) -> None:
        self.noise, self.outline = NoiseFloor(info.rate), Envelope(info.rate)
        self._meter = Meter(info.rate, loudness_weights(info.speakers, info.channels))

    def add(self, samples: Samples) -> None:
        for measure in (self.noise, self.outline, self._meter):
            measure.add(samples)

    @property
    def lufs(self) -> float | None:
        lufs = self._meter.lufs()
        return lufs and round(lufs, 1)


def clean_track(
    reader: AudioReader, runner: Runner, span: Span | None, writers: Sequence[AudioWriter]
) -> tuple[Measures, Measures]:
    """The first writer gets the result, and a second one the noise that was removed."""
    rate, before, after = reader.info.rate, Measures(reader.info), Measures(reader.info)
    start, end = span or (0, math.inf)
    length = None if math.isinf(end) else max(1, round(end * rate) - round(start * rate))
    with ExitStack() as stack:
        writes = [stack.enter_context(each.track(rate)) for each in writers]

        def observe(noisy: Samples, cleaned: Samples) -> None:
            before.add(noisy)
            for write_noise in writes[1:]:
                write_noise(noisy - cleaned)

        for block in run_part(runner, reader, round(start * rate), length, observe):
            after.add(block)
            for write in writes[:1]:
                write(block)
        if not before.noise.length:
            raise PastTheEndError
    return before, after


def expected_length(info: AudioInfo, span: Span | None) -> float:
    length = info.length or info.estimated_length or math.inf
    return max(1, min(length, span.end * info.rate) - span.start * info.rate if span else length)


def run_part(
    runner: Runner, reader: AudioReader, start: int, length: int | None, observe: Observer
) -> Iterator[Samples]:
    """With the context that it has in a whole run. With no length, up to the end."""
    lead = min(start, runner.margin)
    stop = length and lead + length
    blocks = sliced(reader.blocks(start - lead), 0, stop and stop + runner.margin)
    return runner.run(blocks, observe, start - lead, slice(lead, stop))

"""Streams that change their rate or channels on the way, as joined files and broadcasts do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby
from statistics import median
from typing import Any, NamedTuple

import av

CHANGEABLE_CODECS = {"mp1", "mp2", "mp3", "aac", "aac_latm", "ac3", "eac3", "dts"}
_SAMPLED_PACKETS = 32  # One in this many is decoded, which is about one a second.
_SURE_FRAMES = 4  # Damage can look like a frame or two of another shape.


class Shape(NamedTuple):
    rate: int
    layout: av.AudioLayout
    bit_rate: int | None


def decode(codec: av.AudioCodecContext, packet: Any) -> list[av.AudioFrame]:
    frames = codec.decode(packet)
    for frame in frames:
        frame.sample_rate = codec.sample_rate  # The first MP3 frame after a change has the rate from before it.
    return frames


def highest(shapes: Sequence[Shape]) -> Shape:
    widest = max(shapes, key=lambda each: each.layout.nb_channels)
    return Shape(max(each.rate for each in shapes), widest.layout, max(each.bit_rate or 0 for each in shapes) or None)


def highest_shape(codec: av.AudioCodecContext, packets: Iterable[Any]) -> Shape:
    """The highest rate and the most channels that the stream has anywhere."""
    stated = Shape(codec.sample_rate, codec.layout, codec.bit_rate)
    layouts: dict[int, av.AudioLayout] = {}
    bit_rates: dict[tuple[int, int], list[float]] = defaultdict(list)
    duration, unsure = None, 0
    for number, packet in enumerate(packets):
        duration, unsure = packet.duration, unsure - 1 if packet.duration == duration else _SURE_FRAMES
        if unsure > 0 or number % _SAMPLED_PACKETS == 0:
            with suppress(av.FFmpegError):
                for frame in decode(codec, packet)[:1]:
                    layouts.setdefault(frame.layout.nb_channels, frame.layout)
                    seen = bit_rates[frame.sample_rate, frame.layout.nb_channels]
                    seen.append(8 * packet.size * frame.sample_rate / max(1, frame.samples))
                    unsure = max(unsure, _SURE_FRAMES + 1 - len(seen))
    found = [
        Shape(rate, layouts[channels], round(median(seen)))
        for (rate, channels), seen in bit_rates.items()
        if len(seen) >= _SURE_FRAMES
    ]
    return highest(found) if len(found) > 1 else found[0]._replace(bit_rate=stated.bit_rate) if found else stated


def in_shape(frames: Iterable[av.AudioFrame], shape: Shape) -> Iterator[av.AudioFrame]:
    def kind(frame: av.AudioFrame) -> tuple[int, str, str]:
        return frame.sample_rate, frame.layout.name, frame.format.name

    for (rate, _, _), part in groupby(frames, kind):
        first = next(rest := iter(part))
        channels, wanted = first.layout.nb_channels, shape.layout.nb_channels
        if (rate, channels) == (shape.rate, wanted):
            yield from chain([first], rest)
            continue
        # ffmpeg would lower mono by 3 dB as it spreads it over two speakers, which a player does not.
        options = {"rematrix_volume": str(2**0.5)} if (channels, wanted) == (1, 2) else None
        converter = av.AudioResampler("dbl", shape.layout, shape.rate, options=options)
        for frame in chain([first], rest, [None]):
            yield from converter.resample(frame)

"""From packets to frames, through the pauses, stray tags and damage that a decoder refuses."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import av
import numpy as np

from unhiss.audio.id3 import stray_tag_end
from unhiss.audio.info import BLOCK_SAMPLES
from unhiss.audio.shapes import Shape, decode
from unhiss.base.arrays import Samples

_AMR_PAUSE_BYTES = 6  # Up to this, a frame stands for a pause in which nothing was sent.


class FrameDecoder:
    """With `fills`, what cannot be decoded becomes silence. Otherwise the timestamps are left to show the gap."""

    def __init__(self, shape: Shape, *, fills: bool) -> None:
        self._shape, self._fills = shape, fills
        self.lost_seconds = 0.0
        """Of damage, with sound after it."""
        self.ends_badly = False

    def frames(self, codec: av.AudioCodecContext, packets: Iterable[Any]) -> Iterator[av.AudioFrame]:
        is_amr, lost, tag_end = codec.name.startswith("amr"), 0.0, 0
        for packet in _with_opus_delay(codec, packets) if codec.name == "opus" else packets:
            position = packet.pos or 0
            if position and position + packet.size <= tag_end:
                continue
            try:
                frames = decode(codec, packet)
            except av.FFmpegError:
                # Joined files have the second one's tags in the middle, stuck to its first frame.
                if (end := stray_tag_end(bytes(packet))) is not None:
                    tag_end = position + end
                seconds = float((packet.duration or 0) * packet.time_base)
                if (is_amr and 0 < packet.size <= _AMR_PAUSE_BYTES) or 0 < position < tag_end:
                    yield from self._silence(seconds)
                elif packet.size:
                    self.ends_badly, lost = True, lost + seconds
                continue
            if frames and self.ends_badly:
                yield from self._silence(lost if self._fills else 0)
                self.ends_badly, self.lost_seconds, lost = False, self.lost_seconds + lost, 0
            yield from frames

    def _silence(self, seconds: float) -> Iterator[av.AudioFrame]:
        length = round(seconds * self._shape.rate)
        for start in range(0, length, BLOCK_SAMPLES):
            frame = av.AudioFrame("flt", self._shape.layout, min(BLOCK_SAMPLES, length - start))
            frame.planes[0].update(bytes(frame.planes[0].buffer_size))
            frame.sample_rate = self._shape.rate
            yield frame


def _with_opus_delay(codec: av.AudioCodecContext, packets: Iterable[Any]) -> Iterator[Any]:
    """Opus's own header has the true delay. Older muxers stated a shorter one for sound below 48 kHz."""
    packets, delay = iter(packets), int.from_bytes((codec.extradata or b"")[10:12], "little")
    for first in islice(packets, 1):
        if first.has_sidedata("skip_samples"):
            skip = first.get_sidedata("skip_samples")
            skip.update(max(delay, int.from_bytes(bytes(skip)[:4], "little")).to_bytes(4, "little") + bytes(skip)[4:])
            first.set_sidedata(skip)
        yield first
    yield from packets


def as_floats(frame: av.AudioFrame, dtype: type[np.floating]) -> Samples:
    sample_format, count = frame.format, frame.samples
    if sample_format.name == "s64":  # PyAV has no array type for it.
        array: Any = np.frombuffer(bytes(frame.planes[0]), np.int64, count * frame.layout.nb_channels)
    else:
        array = frame.to_ndarray()
    samples: Samples = (array.T if sample_format.is_planar else array.reshape(count, -1)).astype(dtype, copy=False)
    if array.dtype.kind != "f":
        samples *= 2.0 ** (1 - sample_format.bits)
        if array.dtype.kind == "u":
            samples -= 1
    return samples

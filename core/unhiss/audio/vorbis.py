"""Vorbis through libsndfile, since PyAV's wheel has no encoder for it worth using."""

import io
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile
from av.container import OutputContainer
from numpy.typing import NDArray

from unhiss.audio.containers import open_container
from unhiss.audio.info import AudioInfo
from unhiss.audio.sndfile_encoder import as_os_error, sndfile_name
from unhiss.audio.speakers import usual_order
from unhiss.base.atomic import scratch_beside

_WRITE_SAMPLES = 8_192  # libvorbis takes a whole write onto the stack.
_QUALITY_STEPS = 32
# Vorbis puts the centre second and the bass last; ffmpeg decodes to WAV's order.
_ORDERS = {3: [0, 2, 1], 5: [0, 2, 1, 3, 4], 6: [0, 2, 1, 4, 5, 3], 7: [0, 2, 1, 5, 6, 4, 3]}
_ORDERS |= {8: [0, 2, 1, 6, 7, 4, 5, 3]}


def _open(file: Any, rate: int, channels: int, step: int) -> soundfile.SoundFile:
    return soundfile.SoundFile(
        file, "w", rate, channels, "VORBIS", format="OGG", compression_level=1 - step / _QUALITY_STEPS
    )


def _headers(rate: int, channels: int, step: int) -> io.BytesIO:
    with _open(buffer := io.BytesIO(), rate, channels, step) as file:
        file.write(np.zeros((1, channels), np.float32))
    return io.BytesIO(buffer.getvalue())


@lru_cache(maxsize=64)
def _quality_step(rate: int, channels: int, bit_rate: int) -> int:
    """libsndfile takes only a quality. The first header tells the bit rate that it stands for, where one is known."""

    def nominal_bit_rate(step: int) -> float:
        stated = int.from_bytes(_headers(rate, channels, step).getvalue()[48:52], "little", signed=True)
        return stated if stated > 0 else 3.6 * rate * channels * step / _QUALITY_STEPS

    return bisect_left(range(_QUALITY_STEPS), 0.98 * bit_rate, key=nominal_bit_rate)


class VorbisEncoder:
    """Encodes to a scratch file, and gives all its packets at the end."""

    def __init__(self, output: OutputContainer, info: AudioInfo, beside: Path) -> None:
        usual = usual_order(info.speakers, info.channels)
        self._info, self._order = info, [usual[each] for each in _ORDERS.get(info.channels, range(info.channels))]
        step = _quality_step(info.rate, info.channels, info.bit_rate or 0)
        with av.open(_headers(info.rate, info.channels, step), "r", "ogg") as headers:
            self.stream = output.add_stream_from_template(headers.streams.audio[0], opaque=True)
        with ExitStack() as stack:
            self._path = stack.enter_context(scratch_beside(beside))
            with as_os_error(self._path):
                self._file = stack.enter_context(_open(sndfile_name(self._path), info.rate, info.channels, step))
            self.close = stack.pop_all().close

    def encode(self, samples: NDArray[Any]) -> tuple[()]:
        with as_os_error(self._path):
            for start in range(0, len(samples), _WRITE_SAMPLES):
                self._file.write(samples[start : start + _WRITE_SAMPLES, self._order])
        return ()

    def finish(self) -> Iterator[Any]:
        self._file.close()
        offset = round(self._info.start_seconds * self._info.rate)
        with open_container(self._path) as encoded:
            for packet in encoded.demux():
                if packet.size and packet.pts is not None:
                    packet.pts = packet.dts = packet.pts + offset
                    packet.stream = self.stream
                    yield packet

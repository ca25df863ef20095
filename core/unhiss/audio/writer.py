"""Writing a stream of samples as a whole file, or not at all."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import soxr
from numpy.typing import NDArray

from unhiss.audio.reader import AudioReader
from unhiss.audio.sndfile_encoder import SndfileEncoder
from unhiss.audio.targets import Target
from unhiss.base.arrays import Samples
from unhiss.base.atomic import atomic_path


class Encoder(Protocol):
    def write(self, samples: NDArray[Any]) -> None: ...

    def finish(self) -> set[str]:
        """Complete the file, and name the source's metadata that it lacks."""

    def close(self) -> None: ...


def quantised(samples: Samples, bits: int) -> tuple[NDArray[np.signedinteger], int]:
    """Round to `bits`, held in the high bits of an integer type. Also counts the samples that were clipped."""
    width = 16 if bits <= 16 else 32 if bits <= 32 else 64
    bits = min(bits, 53)  # All that a double holds.
    full_scale = 2.0 ** (bits - 1)
    scaled = np.multiply(samples, full_scale, dtype=np.float64 if bits > 24 else samples.dtype, order="C")
    np.rint(scaled, out=scaled)
    clipped = 0
    if scaled.max() >= full_scale or scaled.min() < -full_scale:
        clipped = int(np.count_nonzero(np.abs(scaled) > full_scale))
        np.clip(scaled, -full_scale, full_scale - 1, out=scaled)
    integers = scaled.astype(f"int{width}")
    return (integers << (width - bits) if width > bits else integers), clipped


class AudioWriter:
    def __init__(self, encoder: Encoder, target: Target, source_rate: int) -> None:
        self._encoder, self._info = encoder, target.info
        self._clipped = 0
        self._resampler = None
        if source_rate != self._info.rate:
            self._resampler = soxr.ResampleStream(source_rate, self._info.rate, self._info.channels)
        self.notes = list(target.notes)
        """What the user should know about the file. Complete once it has been closed."""

    def write(self, samples: Samples, *, last: bool = False) -> None:
        if self._resampler:
            samples = self._resampler.resample_chunk(np.ascontiguousarray(samples, np.float32), last=last)
        if not len(samples):
            return
        if self._info.bits:
            integers, clipped = quantised(samples, self._info.bits)
            self._clipped += clipped
            self._encoder.write(integers)
        else:
            self._encoder.write(np.ascontiguousarray(samples, self._info.dtype))

    def finish(self) -> None:
        self.write(np.empty((0, self._info.channels), np.float32), last=True)
        if lost := self._encoder.finish():
            self.notes.append(f"could not keep: {', '.join(sorted(lost))}")
        if self._clipped:
            self.notes.append(f"{self._clipped} samples passed full scale and were clipped")


def _open_encoder(path: Path, target: Target, source: Path, keep_metadata: bool) -> Encoder:
    if target.info.container.isupper():
        return SndfileEncoder(path, target.info, source, keep_metadata=keep_metadata)
    from unhiss.audio.ffmpeg_encoder import FfmpegEncoder  # WAV users need not wait for PyAV to load.

    return FfmpegEncoder(path, target.info, source, keep_metadata=keep_metadata, same_format=target.suffix is None)


@contextmanager
def create_audio(path: Path, target: Target, source: AudioReader, *, keep_metadata: bool) -> Iterator[AudioWriter]:
    """Write a new version of the recording `source`."""
    with atomic_path(path) as scratch, closing(_open_encoder(scratch, target, source.path, keep_metadata)) as encoder:
        writer = AudioWriter(encoder, target, source.info.rate)
        yield writer
        writer.finish()

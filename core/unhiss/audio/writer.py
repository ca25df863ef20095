"""Writing a stream of samples as a whole file, or not at all."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import soxr
from numpy.typing import NDArray

from unhiss.audio.info import AudioInfo, Target
from unhiss.audio.sndfile_encoder import SndfileEncoder
from unhiss.base.arrays import Samples
from unhiss.base.atomic import atomic_path


class Encoder(Protocol):
    def write(self, samples: NDArray[Any]) -> None: ...

    def end_track(self) -> None: ...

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
    """Takes the target's tracks in their order, each by one call of `track`."""

    def __init__(self, encoder: Encoder, target: Target) -> None:
        self._encoder, self._tracks = encoder, iter(target.tracks)
        self._clipped = 0
        self.notes = list(target.notes)
        """What the user should know about the file. Complete once it has been closed."""

    @contextmanager
    def track(self, rate: int) -> Iterator[Callable[[Samples], None]]:
        """Gives the function that writes the next track, from samples at this rate."""
        info = next(self._tracks)
        if rate == info.rate:
            yield partial(self._write, info)
        else:
            resampler = soxr.ResampleStream(rate, info.rate, info.channels)
            yield lambda samples: self._write(info, resampler.resample_chunk(np.ascontiguousarray(samples, np.float32)))
            self._write(info, resampler.resample_chunk(np.empty((0, info.channels), np.float32), last=True))
        self._encoder.end_track()

    def _write(self, info: AudioInfo, samples: Samples) -> None:
        if not len(samples):
            return
        if info.bits:
            integers, clipped = quantised(samples, info.bits)
            self._clipped += clipped
            self._encoder.write(integers)
        else:
            self._encoder.write(np.ascontiguousarray(samples, info.dtype))

    def finish(self) -> None:
        if lost := self._encoder.finish():
            self.notes.append(f"could not keep: {', '.join(sorted(lost))}")
        if self._clipped:
            self.notes.append(f"{self._clipped} samples passed full scale and were clipped")


def _open_encoder(path: Path, target: Target, source: Path, keep_metadata: bool) -> Encoder:
    if target.tracks[0].container.isupper():
        return SndfileEncoder(path, target.tracks[0], source, keep_metadata=keep_metadata)
    from unhiss.audio.ffmpeg_encoder import FfmpegEncoder  # WAV users need not wait for PyAV to load.

    return FfmpegEncoder(path, target, source, keep_metadata=keep_metadata)


@contextmanager
def create_audio(path: Path, target: Target, source: Path, *, keep_metadata: bool) -> Iterator[AudioWriter]:
    """Write a new version of the recording `source`."""
    with atomic_path(path) as scratch, closing(_open_encoder(scratch, target, source, keep_metadata)) as encoder:
        writer = AudioWriter(encoder, target)
        yield writer
        writer.finish()

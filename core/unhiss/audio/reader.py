"""Opening any recording by its content, within the limits."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from unhiss.audio import sndfile_decoder
from unhiss.audio.blocks import resampled
from unhiss.audio.formats import RAW_CODEC_RATES, RawFormat
from unhiss.audio.info import AudioInfo, Decoder
from unhiss.audio.splice import ByteRange
from unhiss.base.arrays import Samples
from unhiss.base.errors import InputError, NotAudioError, PastTheEndError, naming
from unhiss.base.settings import DEFAULT_LIMITS, MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ, Limits

# Float files may pass full scale, some by the range of 32-bit integers, but powers must fit single precision.
_LARGEST_SAMPLE = 2.0**40
# Such a file is read by its header even when a raw format is stated, as happens in a mixed folder.
_UNMISTAKABLE_HEADER = re.compile(
    rb"(RIFF|RIFX|RF64)....WAVE|FORM....AIF|NIST_1A|\.snd\0|fLaC|OggS\0|ID3[\x02-\x04]\0|....ftyp|\x1aE\xdf\xa3",
    re.DOTALL,
)


class AudioReader:
    def __init__(self, path: Path, decoder: Decoder, limits: Limits) -> None:
        self.path, self.info, self._decoder, self._limits = path, decoder.info, decoder, limits
        check_shape(self.info.rate, self.info.channels)
        self._check_length(self.info.length or 0)

    @property
    def notes(self) -> list[str]:
        """What was wrong with the file but did not stop it from being read. Complete once it has been."""
        return self._decoder.notes

    def blocks(self, start: int = 0) -> Iterator[Samples]:
        position = start
        for block in self._decoder.blocks(start):
            if len(block):
                check_values(block, self.info.rate, position)
                position += len(block)
                self._check_length(position)
                yield block
        if position == start:
            raise PastTheEndError if start else InputError("the file holds no samples")

    def _check_length(self, length: int) -> None:
        if length > self._limits.max_hours * 3600 * self.info.rate:
            raise InputError(f"the recording is longer than the limit of {self._limits.max_hours:g} hours")


def check_shape(rate: int, channels: int) -> None:
    if not MIN_RATE_HZ <= rate <= MAX_RATE_HZ:
        raise InputError(f"the sample rate is {rate} Hz; the limits are {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz")
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"the recording has {channels} channels; the limit is {MAX_CHANNELS}")


def check_values(block: Samples, rate: int, position: int = 0) -> None:
    if not (block.max() <= _LARGEST_SAMPLE and block.min() >= -_LARGEST_SAMPLE):
        first = position + np.argmin((np.abs(block) <= _LARGEST_SAMPLE).all(axis=1))
        raise InputError(f"a sample at {first / rate:.3f} s is NaN, infinite or absurdly large")


def _open_decoder(path: Path, raw: RawFormat | None, track: int | None) -> Decoder:
    head = ByteRange(path, 0, 12).read()
    raw = None if _UNMISTAKABLE_HEADER.match(head) else raw or RawFormat.of_name(path.name)
    if raw and raw.encoding not in RAW_CODEC_RATES:
        return sndfile_decoder.open_headerless(path, raw)
    if not raw and head.startswith(sndfile_decoder.MAGIC) and (decoder := sndfile_decoder.open_sndfile(path)):
        return decoder
    from unhiss.audio.ffmpeg_decoder import FfmpegDecoder  # WAV users need not wait for PyAV to load.

    return FfmpegDecoder(path, track, raw.encoding if raw else None)


@contextmanager
def open_audio(
    path: Path, *, raw: RawFormat | None = None, limits: Limits = DEFAULT_LIMITS, track: int | None = None
) -> Iterator[AudioReader]:
    """The main sound track, or the one of that number, from 0."""
    if not path.is_file():
        raise InputError("not a file" if path.exists() else "no such file")
    size = path.stat().st_size
    if size == 0:
        raise NotAudioError("the file is empty")
    if size > limits.max_file_bytes:
        raise InputError(f"the file has {size:,} bytes; the limit is {limits.max_file_bytes:,}")
    with closing(_open_decoder(path, raw, track)) as decoder:
        yield AudioReader(path, decoder, limits)


def probe(
    path: Path, *, raw: RawFormat | None = None, limits: Limits = DEFAULT_LIMITS, track: int | None = None
) -> AudioInfo:
    with open_audio(path, raw=raw, limits=limits, track=track) as reader:
        return reader.info


def read_audio(path: str | PathLike[str], *, rate: int | None = None) -> tuple[Samples, int]:
    """A whole recording as (samples, channels), and its rate: `rate` if given, else its own."""
    with naming(path), open_audio(Path(path)) as reader:
        rate = rate or reader.info.rate
        empty = np.empty((0, reader.info.channels), reader.info.dtype)
        return np.concatenate([empty, *resampled(reader.blocks(), reader.info.rate, rate)]), rate

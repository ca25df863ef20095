"""What a decoder knows about its file, and an encoder must know about its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from unhiss.audio.speakers import Speakers
from unhiss.base.arrays import Samples

BLOCK_SAMPLES = 65_536
MP4_FAMILY = {"mp4", "mov", "ipod", "3gp", "3g2"}
# Containers that state when each part of the sound plays.
TIMESTAMPED = {*MP4_FAMILY, "matroska", "webm", "ogg", "asf", "avi", "flv", "nut", "rm", "wtv", "mxf", "dv"}
TIMESTAMPED |= {"mpegts", "m2ts", "mpeg", "vob"}


@dataclass(frozen=True)
class AudioInfo:
    """One sound track."""

    container: str
    """libsndfile's name in capitals (WAV, NIST), or the name of the ffmpeg muxer that writes it (mp3, ipod)."""
    codec: str
    """From the same library as `container`: PCM_16, or aac."""
    rate: int
    channels: int
    length: int | None
    """Samples per channel that the file claims, if it says so."""
    estimated_length: int | None = None
    bits: int | None = None
    """Depth of integer samples. None for floats and lossy codecs."""
    endian: str = "FILE"
    bit_rate: int | None = None
    speakers: Speakers = ()
    has_video: bool = False
    track: int = 0
    """Which of the file's sound tracks this is, from 0."""
    tracks: int = 1
    start_seconds: float = 0
    """When the first sample plays, on the clock that the file's tracks share."""

    @property
    def dtype(self) -> type[np.floating]:
        """The smallest type that holds every sample exactly."""
        wide = (self.bits or 0) > 24 or self.codec in ("DOUBLE", "pcm_f64le", "pcm_f64be")
        return np.float64 if wide else np.float32

    @property
    def stored_dtype(self) -> type[np.number]:
        """What an encoder is given. Integers hold their `bits` at the top."""
        return (
            self.dtype if not self.bits else np.int16 if self.bits <= 16 else np.int32 if self.bits <= 32 else np.int64
        )


@dataclass(frozen=True)
class Target:
    """A file to write."""

    tracks: tuple[AudioInfo, ...]
    """The new sound tracks, each with the number of the one that it replaces."""
    suffix: str | None = None
    """The extension of the new format; None while the format is the input's own."""
    notes: tuple[str, ...] = ()
    copies: frozenset[int] = frozenset()
    """The indexes of the source's streams that are copied untouched."""


class Decoder(Protocol):
    info: AudioInfo
    notes: list[str]

    def blocks(self, start: int) -> Iterator[Samples]:
        """The samples from `start` on. A decoder is read once."""

    def close(self) -> None: ...


def truncation_note(found: int, claimed: int, rate: int) -> str:
    return f"the file is truncated: it holds {found / rate:.2f} s of the {claimed / rate:.2f} s that its header states"

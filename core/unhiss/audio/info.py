"""What a decoder knows about its file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from unhiss.base.arrays import Samples

BLOCK_SAMPLES = 65_536


@dataclass(frozen=True)
class AudioInfo:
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
    layout: str | None = None
    has_video: bool = False

    @property
    def dtype(self) -> type[np.floating]:
        """The smallest type that holds every sample exactly."""
        wide = (self.bits or 0) > 24 or self.codec in ("DOUBLE", "pcm_f64le", "pcm_f64be")
        return np.float64 if wide else np.float32


class Decoder(Protocol):
    info: AudioInfo
    notes: list[str]

    def blocks(self, start: int) -> Iterator[Samples]:
        """The samples from `start` on. A decoder is read once."""

    def close(self) -> None: ...


def truncation_note(found: int, claimed: int, rate: int) -> str:
    return f"the file is truncated: it holds {found / rate:.2f} s of the {claimed / rate:.2f} s that its header states"

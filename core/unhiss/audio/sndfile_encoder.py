"""Writing PCM, its telephone relatives and Vorbis, through libsndfile."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import soundfile
from numpy.typing import NDArray

from unhiss.audio import iff, verbatim
from unhiss.audio.info import AudioInfo

_VORBIS_WRITE_SAMPLES = 8_192  # libvorbis takes a whole write onto the stack.


@contextmanager
def _as_os_error(path: Path) -> Iterator[None]:
    """libsndfile says only "System error", or writes short. Writing by hand brings the real cause out."""
    try:
        yield
    except (soundfile.LibsndfileError, AssertionError) as error:
        with path.open("ab") as file:
            file.write(bytes(2**16))
        raise OSError(errno.EIO, f"could not write the audio ({error})") from None


class SndfileEncoder:
    """Writes the format of `source` again."""

    def __init__(self, path: Path, info: AudioInfo, source: Path, *, keep_metadata: bool) -> None:
        self._path, self._info, self._source, self._keep_metadata = path, info, source, keep_metadata
        # The header of the source, RF64's or the extensible one, is put back at the end.
        container = "WAV" if info.container in ("WAVEX", "RF64") else info.container
        with _as_os_error(path):
            self._file = soundfile.SoundFile(
                os.fsencode(path), "w", info.rate, info.channels, info.codec, info.endian, container
            )
        self._length = 0

    def write(self, samples: NDArray[Any]) -> None:
        with _as_os_error(self._path):
            self._file.write(samples)
        self._length += len(samples)

    def finish(self) -> set[str]:
        self.close()
        if (layout := iff.read_layout(self._source)) and layout.samples:
            is_plain = self._info.container in ("WAV", "AIFF") and not layout.metadata
            if not is_plain or layout.valid_bits % 8 or self._path.stat().st_size > iff.RIFF_MAX_BYTES:
                iff.rebuild(self._path, layout, keep_metadata=self._keep_metadata, frames=self._length)
        elif self._info.container == "NIST":
            verbatim.carry_sphere_header(self._source, self._path, self._length)
        elif self._keep_metadata and self._info.container == "FLAC":
            verbatim.carry_flac_blocks(self._source, self._path)
        elif self._keep_metadata and self._info.container != "RAW":
            from unhiss.audio.muxer import inventory

            return inventory(self._source)
        return set()

    def close(self) -> None:
        self._file.close()


class VorbisFile:
    """PyAV's wheel has no Vorbis encoder worth using."""

    def __init__(self, path: Path, info: AudioInfo) -> None:
        self._path = path
        bits_per_sample = (info.bit_rate or 0) / (info.rate * info.channels)
        quality = min(0.9, max(0.3, bits_per_sample / 3.6))
        self._file = soundfile.SoundFile(
            os.fsencode(path), "w", info.rate, info.channels, "VORBIS", format="OGG", compression_level=1 - quality
        )
        # Vorbis puts the centre second and the bass last; ffmpeg decodes to WAV's order.
        orders = {3: [0, 2, 1], 5: [0, 2, 1, 3, 4], 6: [0, 2, 1, 4, 5, 3], 7: [0, 2, 1, 5, 6, 4, 3]}
        self._order = (orders | {8: [0, 2, 1, 6, 7, 4, 5, 3]}).get(info.channels, list(range(info.channels)))

    def write(self, samples: NDArray[Any]) -> None:
        for start in range(0, len(samples), _VORBIS_WRITE_SAMPLES):
            with _as_os_error(self._path):
                self._file.write(samples[start : start + _VORBIS_WRITE_SAMPLES, self._order])

    def close(self) -> None:
        self._file.close()

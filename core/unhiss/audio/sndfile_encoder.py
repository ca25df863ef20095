"""Writing PCM and its telephone relatives, through libsndfile."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import soundfile
from numpy.typing import NDArray

from unhiss.audio import iff, verbatim
from unhiss.audio.info import AudioInfo


def sndfile_name(path: Path) -> str | bytes:
    """Windows needs text. Elsewhere a name need not be valid text."""
    return str(path) if sys.platform == "win32" else os.fsencode(path)


@contextmanager
def as_os_error(path: Path) -> Iterator[None]:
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
        with as_os_error(path):
            self._file = soundfile.SoundFile(
                sndfile_name(path), "w", info.rate, info.channels, info.codec, info.endian, container
            )
        self._length = 0

    def write(self, samples: NDArray[Any]) -> None:
        with as_os_error(self._path):
            self._file.write(samples)
        self._length += len(samples)

    def end_track(self) -> None:
        pass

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
            from unhiss.audio.tags import inventory

            return inventory(self._source)
        return set()

    def close(self) -> None:
        self._file.close()

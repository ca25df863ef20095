"""PCM and its telephone relatives, through libsndfile."""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import soundfile

from unhiss.audio import iff
from unhiss.audio.formats import RawFormat
from unhiss.audio.info import BLOCK_SAMPLES, AudioInfo, truncation_note
from unhiss.audio.splice import Stretch
from unhiss.base.arrays import Samples

MAGIC = (b"RIFF", b"RIFX", b"RF64", b"BW64", b"riff", b"FORM", b"NIST", b".snd", b"dns.", b"caff")
SAMPLE_BYTES = {"PCM_U8": 1, "PCM_S8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4}
SAMPLE_BYTES |= {"ULAW": 1, "ALAW": 1, "FLOAT": 4, "DOUBLE": 8}
_RAW_CODECS = {"mulaw": "ULAW", "alaw": "ALAW", "u8": "PCM_U8", "s8": "PCM_S8", "f32": "FLOAT"}
_RAW_CODECS |= {"s16": "PCM_16", "s24": "PCM_24", "s32": "PCM_32"}


def _bits(codec: str) -> int | None:
    if codec in ("FLOAT", "DOUBLE"):
        return None
    return 8 * SAMPLE_BYTES[codec] if codec.startswith("PCM") else 16


class SndfileDecoder:
    def __init__(self, file: soundfile.SoundFile, info: AudioInfo, notes: list[str]) -> None:
        self._file, self.info, self.notes = file, info, notes

    def blocks(self, start: int) -> Iterator[Samples]:
        dtype = self.info.dtype.__name__
        if start and self._file.seekable():
            self._file.seek(min(start, self._file.frames))
            start = 0
        while len(block := self._file.read(BLOCK_SAMPLES, dtype, always_2d=True)):
            if len(block) > start:
                yield block[start:]
            start = max(0, start - len(block))

    def close(self) -> None:
        self._file.close()


class StretchDecoder:
    """Samples at a known place in a file whose header is missing or wrong."""

    def __init__(self, stretch: Stretch, info: AudioInfo) -> None:
        self._stretch, self._step = stretch, SAMPLE_BYTES[info.codec] * info.channels
        self.info = replace(info, length=stretch.size // self._step)
        self.notes: list[str] = []

    def blocks(self, start: int) -> Iterator[Samples]:
        info, skipped = self.info, start * self._step
        rest = replace(self._stretch, start=self._stretch.start + skipped, size=self._stretch.size - skipped)
        for part in rest.parts(BLOCK_SAMPLES * self._step):
            endian = "BIG" if info.endian == "BIG" else "LITTLE"
            with soundfile.SoundFile(io.BytesIO(part), "r", info.rate, info.channels, info.codec, endian, "RAW") as raw:
                yield raw.read(dtype=info.dtype.__name__, always_2d=True)

    def close(self) -> None:
        pass


def open_headerless(path: Path, raw: RawFormat) -> StretchDecoder:
    codec = _RAW_CODECS[raw.encoding.removesuffix("le").removesuffix("be")]
    endian = "BIG" if raw.encoding.endswith("be") else "LITTLE"
    info = AudioInfo("RAW", codec, raw.rate, raw.channels, None, bits=_bits(codec), endian=endian)
    return StretchDecoder(Stretch.to_end(path), info)


def open_sndfile(path: Path) -> SndfileDecoder | StretchDecoder | None:
    """None if ffmpeg should have a try instead."""
    try:
        # By descriptor, or libsndfile would guess from the extension.
        file = soundfile.SoundFile(os.open(path, os.O_RDONLY))
    except soundfile.LibsndfileError:
        return None
    codec, layout = file.subtype, iff.read_layout(path)
    fixed_size = codec in SAMPLE_BYTES
    wrong_size = bool(layout and layout.form == b"WAVE" and layout.claimed_bytes is None)
    if codec.startswith(("MPEG", "ALAC")) or (wrong_size and not fixed_size):
        file.close()
        return None

    bits = _bits(codec)
    if layout and bits and codec.startswith("PCM") and 0 < layout.valid_bits < bits:
        bits = layout.valid_bits
    info = AudioInfo(file.format, codec, file.samplerate, file.channels, file.frames, bits=bits, endian=file.endian)
    if wrong_size and layout and layout.samples:
        file.close()
        return StretchDecoder(layout.samples, info)
    claimed = _claimed_length(path, info, layout)
    return SndfileDecoder(
        file, info, [truncation_note(file.frames, claimed, info.rate)] if claimed > file.frames else []
    )


def _claimed_length(path: Path, info: AudioInfo, layout: iff.Layout | None) -> int:
    """libsndfile shortens a truncated file without a word, so ask the header."""
    if layout and layout.samples and layout.claimed_bytes and layout.samples.size:
        return (info.length or 0) * layout.claimed_bytes // layout.samples.size
    if info.container == "NIST" and (count := re.search(rb"sample_count -i (\d+)", Stretch(path, 0, 1024).read())):
        return int(count[1])
    if info.container == "AU" and info.codec in SAMPLE_BYTES:
        size = int.from_bytes(Stretch(path, 8, 4).read(), "little" if info.endian == "LITTLE" else "big")
        return 0 if size == 0xFFFFFFFF else size // (SAMPLE_BYTES[info.codec] * info.channels)
    return 0

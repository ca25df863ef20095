"""PCM and its telephone relatives, through libsndfile."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import soundfile

from unhiss.audio import iff
from unhiss.audio.formats import RawFormat
from unhiss.audio.info import BLOCK_SAMPLES, AudioInfo, truncation_note
from unhiss.audio.splice import ByteRange, open_nameless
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


def _close(file: soundfile.SoundFile) -> None:
    file.close()
    file.name.close()  # The Python file, which libsndfile only borrows.


def _read(file: soundfile.SoundFile, info: AudioInfo) -> Samples:
    """The next block. numpy turns 16 bits into floats several times as fast as libsndfile does."""
    in_16_bits = info.codec == "PCM_16"
    block: Samples = file.read(BLOCK_SAMPLES, "int16" if in_16_bits else info.dtype.__name__, always_2d=True)
    return block * info.dtype(2.0**-15) if in_16_bits else block


class SndfileDecoder:
    def __init__(self, file: soundfile.SoundFile, info: AudioInfo, notes: list[str]) -> None:
        self._file, self.info, self.notes = file, info, notes

    def blocks(self, start: int) -> Iterator[Samples]:
        if start and self._file.seekable():
            self._file.seek(min(start, self._file.frames))
            start = 0
        while len(block := _read(self._file, self.info)):
            if len(block) > start:
                yield block[start:]
            start = max(0, start - len(block))

    def close(self) -> None:
        _close(self._file)


class RawDecoder:
    """Samples at a known place in a file whose header is missing or wrong."""

    def __init__(self, samples: ByteRange, info: AudioInfo) -> None:
        self._bytes, self._step = samples, SAMPLE_BYTES[info.codec] * info.channels
        self.info = replace(info, length=samples.size // self._step)
        self.notes: list[str] = []

    def blocks(self, start: int) -> Iterator[Samples]:
        info, skipped = self.info, start * self._step
        rest = replace(self._bytes, start=self._bytes.start + skipped, size=self._bytes.size - skipped)
        for part in rest.parts(BLOCK_SAMPLES * self._step):
            endian = "BIG" if info.endian == "BIG" else "LITTLE"
            with soundfile.SoundFile(io.BytesIO(part), "r", info.rate, info.channels, info.codec, endian, "RAW") as raw:
                yield _read(raw, info)

    def close(self) -> None:
        pass


def open_headerless(path: Path, raw: RawFormat) -> RawDecoder:
    codec = _RAW_CODECS[raw.encoding.removesuffix("le").removesuffix("be")]
    endian = "BIG" if raw.encoding.endswith("be") else "LITTLE"
    info = AudioInfo("RAW", codec, raw.rate, raw.channels, None, bits=_bits(codec), endian=endian)
    return RawDecoder(ByteRange.to_end(path), info)


def open_sndfile(path: Path) -> SndfileDecoder | RawDecoder | None:
    """None if ffmpeg should have a try instead."""
    opened = open_nameless(path)
    try:
        file = soundfile.SoundFile(opened)
    except soundfile.LibsndfileError:
        opened.close()
        return None
    codec, layout = file.subtype, iff.read_layout(path)
    fixed_size = codec in SAMPLE_BYTES
    wrong_size = bool(layout and layout.form == b"WAVE" and layout.claimed_bytes is None)
    if codec.startswith(("MPEG", "ALAC")) or (wrong_size and not fixed_size):
        _close(file)
        return None

    bits = _bits(codec)
    if layout and bits and codec.startswith("PCM") and 0 < layout.valid_bits < bits:
        bits = layout.valid_bits
    info = AudioInfo(file.format, codec, file.samplerate, file.channels, file.frames, bits=bits, endian=file.endian)
    if info.channels > 2:
        from unhiss.audio.containers import stated_speakers  # Mono and stereo need not wait for PyAV to load.

        info = replace(info, speakers=stated_speakers(path))
    if wrong_size and layout and layout.samples:
        _close(file)
        return RawDecoder(layout.samples, info)
    claimed = _claimed_length(path, info, layout)
    return SndfileDecoder(
        file, info, [truncation_note(file.frames, claimed, info.rate)] if claimed > file.frames else []
    )


def _claimed_length(path: Path, info: AudioInfo, layout: iff.Layout | None) -> int:
    """libsndfile shortens a truncated file without a word, so ask the header."""
    if layout and layout.samples and layout.claimed_bytes and layout.samples.size:
        return (info.length or 0) * layout.claimed_bytes // layout.samples.size
    if info.container == "NIST" and (count := re.search(rb"sample_count -i (\d+)", ByteRange(path, 0, 1024).read())):
        return int(count[1])
    if info.container == "AU" and info.codec in SAMPLE_BYTES:
        size = int.from_bytes(ByteRange(path, 8, 4).read(), "little" if info.endian == "LITTLE" else "big")
        return 0 if size == 0xFFFFFFFF else size // (SAMPLE_BYTES[info.codec] * info.channels)
    return 0

"""The chunks of WAV and AIFF files: where the samples really lie, and carrying all the rest to a new file."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Literal

from unhiss.audio.id3 import without_stale_frames
from unhiss.audio.splice import ByteRange, Piece, splice

RIFF_MAX_BYTES = 2**32 - 1
_UNSET = 0xFFFFFFFF
# What programs put as the size when they write to a pipe.
_STREAMED_SIZES = (_UNSET, 0x7FFFFFFF, 0x80000000)
_SOX_STREAMED_SIZES = range(0x7FFF0000, 0x7FFFFFFF)
_MAX_CHUNKS = 10_000
_CHUNK_NAME = re.compile(rb"[A-Za-z0-9_][ -~]{3}")
_SAMPLES = (b"data", b"SSND")
# Chunks about the samples' encoding, which the new file has its own version of.
_FORMAT = (b"fmt ", b"fact", b"COMM", b"FVER")
# Padding, and peaks or digests of samples that are about to change.
_STALE = (b"ds64", b"JUNK", b"junk", b"PAD ", b"FLLR", b"PEAK", b"levl", b"MD5 ", b"rgad")
_BEXT_VERSION, _BEXT_LOUDNESS = slice(346, 348), slice(412, 422)
_IXML_LOUDNESS = re.compile(rb"<LOUDNESS>.*?</LOUDNESS>", re.DOTALL)


@dataclass(frozen=True)
class Chunk:
    name: bytes
    body: ByteRange


@dataclass(frozen=True)
class Layout:
    magic: bytes
    form: bytes
    chunks: list[Chunk]
    claimed_bytes: int | None
    """The size that the header gives the samples; None if it is a placeholder or out of date."""

    @property
    def byte_order(self) -> Literal["little", "big"]:
        return _byte_order(self.magic)

    def find(self, *names: bytes) -> ByteRange | None:
        return next((chunk.body for chunk in self.chunks if chunk.name in names), None)

    @property
    def samples(self) -> ByteRange | None:
        return self.find(*_SAMPLES)

    @property
    def metadata(self) -> list[Chunk]:
        return [chunk for chunk in self.chunks if chunk.name not in _SAMPLES + _FORMAT + _STALE]

    def format_field(self, start: int, stop: int) -> int:
        """A number from a WAV's fmt chunk; 0 if it is not there."""
        body = self.find(b"fmt ")
        return int.from_bytes(replace(body, size=min(body.size, stop)).read()[start:], self.byte_order) if body else 0

    @property
    def valid_bits(self) -> int:
        extensible = self.format_field(0, 2) == 0xFFFE
        return (extensible and self.format_field(18, 20)) or self.format_field(14, 16)


def _byte_order(magic: bytes) -> Literal["little", "big"]:
    return "big" if magic in (b"RIFX", b"FORM") else "little"


def read_layout(path: Path) -> Layout | None:
    """None unless the file is WAV or AIFF."""
    with path.open("rb") as file:
        head, end = file.read(12), os.fstat(file.fileno()).st_size
        magic, form = head[:4], head[8:]
        if magic not in (b"RIFF", b"RIFX", b"RF64", b"BW64", b"FORM") or form not in (b"WAVE", b"AIFF", b"AIFC"):
            return None
        chunks: list[Chunk] = []
        position, claimed, long_size = 12, None, None
        while len(chunks) < _MAX_CHUNKS and _CHUNK_NAME.match(header := _read_at(file, position, 8)):
            name, size, start = header[:4], int.from_bytes(header[4:], _byte_order(magic)), position + 8
            if name == b"ds64":
                long_size = int.from_bytes(_read_at(file, start + 8, 8), "little")
            if name in _SAMPLES:
                size = long_size if long_size is not None and size == _UNSET else size
                claimed = None if _runs_to_the_end(file, start, size, end) else size
                size = end - start if claimed is None else min(size, end - start)
            elif start + size > end:
                break
            chunks.append(Chunk(name, ByteRange(path, start, size)))
            # Some writers leave out the byte that pads an odd chunk.
            position = start + size + (size % 2 and not _CHUNK_NAME.match(_read_at(file, start + size, 4)))
        return Layout(magic, form, chunks, claimed)


def _read_at(file: BinaryIO, position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def _runs_to_the_end(file: BinaryIO, start: int, size: int, end: int) -> bool:
    """Whether the samples go on to the end of the file, whatever size the header gives them."""
    if start + size > end:
        return size in _STREAMED_SIZES or size in _SOX_STREAMED_SIZES
    rest = _read_at(file, start + size, 4096)
    for pad in (0, 1):
        header, room = rest[pad : pad + 8], end - start - size - pad - 8
        fits = min(int.from_bytes(header[4:], "little"), int.from_bytes(header[4:], "big")) <= room
        if (_CHUNK_NAME.match(header) and fits) or header.startswith((b"ID3", b"TAG", b"APETAGEX")):
            return False
    # A recorder that crashed, or a size that wrapped at 4 GiB. A few stray bytes or zeros are only padding.
    return size == 0 or end - start > RIFF_MAX_BYTES or (len(rest) == 4096 and any(rest))


def _true_body(chunk: Chunk) -> Piece:
    """Without what it says of the old samples' loudness."""
    if chunk.name.lower() == b"id3 ":
        return without_stale_frames(chunk.body.read())
    if chunk.name == b"iXML":
        return _IXML_LOUDNESS.sub(b"", chunk.body.read())
    if chunk.name == b"bext" and chunk.body.size >= _BEXT_LOUDNESS.stop:
        body = bytearray(chunk.body.read())
        if int.from_bytes(body[_BEXT_VERSION], "little") >= 2:
            body[_BEXT_LOUDNESS] = b"\xff\x7f" * 5  # EBU Tech 3285's "not measured".
        return bytes(body)
    return chunk.body


def rebuild(encoded: Path, source: Layout, *, keep_metadata: bool, frames: int) -> None:
    """Give the freshly `encoded` file the chunks of `source`, in their order, and RF64's header if it needs one."""
    fresh = read_layout(encoded)
    assert fresh and fresh.samples and source.samples
    own_format = [chunk for chunk in fresh.chunks if chunk.name in _FORMAT]
    same_packing = fresh.format_field(12, 14) == source.format_field(12, 14)
    if same_packing and (original := source.find(b"fmt ")):
        # The original also has the speaker mask and the number of valid bits.
        own_format = [Chunk(b"fmt ", original), *(chunk for chunk in own_format if chunk.name != b"fmt ")]
    metadata = source.metadata if keep_metadata else []
    chunks = [
        *(chunk for chunk in metadata if chunk.body.start < source.samples.start),
        *own_format,
        Chunk(b"data" if fresh.form == b"WAVE" else b"SSND", fresh.samples),
        *(chunk for chunk in metadata if chunk.body.start > source.samples.start),
    ]
    if source.find(b"fmt ") and source.chunks[0].name != b"bext":
        chunks.sort(key=lambda chunk: chunk.name != b"fmt ")

    bodies = [_true_body(chunk) for chunk in chunks]
    size = 4 + sum(8 + len(body) + len(body) % 2 for body in bodies)
    long = source.magic in (b"RF64", b"BW64") or size > RIFF_MAX_BYTES
    order = fresh.byte_order
    pieces: list[Piece]
    if long:
        sizes = b"".join(value.to_bytes(8, order) for value in (size + 36, fresh.samples.size, frames))
        magic = b"BW64" if source.magic == b"BW64" else b"RF64"
        pieces = [magic + _UNSET.to_bytes(4) + b"WAVEds64" + (28).to_bytes(4, order) + sizes + bytes(4)]
    else:
        pieces = [fresh.magic + size.to_bytes(4, order) + fresh.form]
    for chunk, body in zip(chunks, bodies, strict=True):
        stated = _UNSET if long and chunk.name == b"data" else len(body)
        pieces += [chunk.name + stated.to_bytes(4, order), body, bytes(len(body) % 2)]
    splice(encoded, pieces)

"""Carrying tags to a file of the same format byte for byte, which keeps even those that no library knows.

Only the stale ones are left out.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from unhiss.audio.id3 import id3_size, leading_tags
from unhiss.audio.splice import ByteRange, Piece, splice
from unhiss.audio.stale_tags import is_stale

_FLAC_STREAMINFO, _FLAC_PADDING, _FLAC_SEEKTABLE, _FLAC_COMMENTS = 0, 1, 3, 4


def _flac_blocks(path: Path) -> Iterator[tuple[int, ByteRange]]:
    position, last = id3_size(path) + 4, False
    while not last and len(header := ByteRange(path, position, 4).read()) == 4:
        body = ByteRange(path, position + 4, int.from_bytes(header[1:]))
        yield header[0] & 0x7F, body
        position, last = body.stop, header[0] > 0x7F


def _true_comments(block: bytes) -> bytes:
    """The block is a vendor's name, a count and that many comments. Each text follows its length."""

    def text_at(start: int) -> bytes:
        return block[start : start + 4 + int.from_bytes(block[start : start + 4], "little")]

    vendor, kept = text_at(0), []
    position, left = len(vendor) + 4, int.from_bytes(block[len(vendor) : len(vendor) + 4], "little")
    while left and (comment := text_at(position)):
        if not is_stale(comment[4:].partition(b"=")[0].decode("latin-1")):
            kept.append(comment)
        position, left = position + len(comment), left - 1
    return vendor + len(kept).to_bytes(4, "little") + b"".join(kept)


def carry_flac_blocks(source: Path, encoded: Path) -> None:
    own = list(_flac_blocks(encoded))
    stale = (_FLAC_STREAMINFO, _FLAC_PADDING, _FLAC_SEEKTABLE)
    blocks = [own[0], *(block for block in _flac_blocks(source) if block[0] not in stale)]
    pieces: list[Piece] = [leading_tags(source), b"fLaC"]
    for number, (kind, place) in enumerate(blocks, 1):
        body = _true_comments(place.read()) if kind == _FLAC_COMMENTS else place.read()
        pieces += [bytes([kind | (0x80 if number == len(blocks) else 0)]) + len(body).to_bytes(3), body]
    splice(encoded, [*pieces, ByteRange.to_end(encoded, own[-1][1].stop)])


def carry_sphere_header(source: Path, encoded: Path, length: int) -> None:
    def header_size(path: Path) -> int:
        return int(ByteRange(path, 8, 8).read())

    size = header_size(source)
    header = re.sub(rb"sample_checksum [^\n]*\n", b"", ByteRange(source, 0, size).read())
    header = re.sub(rb"sample_count -i \d+", b"sample_count -i %d" % length, header)
    splice(encoded, [header[:size].ljust(size), ByteRange.to_end(encoded, header_size(encoded))])


def _mp4_box(within: ByteRange, name: bytes, *inner: bytes) -> ByteRange | None:
    """The body of the box at that path of names."""
    position = within.start
    while position + 8 <= within.stop:
        header = ByteRange(within.path, position, 16).read()
        size, header_size = int.from_bytes(header[:4]), 8
        if size == 1:
            size, header_size = int.from_bytes(header[8:]), 16
        if size < header_size or position + size > within.stop:
            break
        if header[4:8] == name:
            body = ByteRange(within.path, position + header_size, size - header_size)
            return _mp4_box(body, *inner) if inner else body
        position += size
    return None


def mp4_tag_boxes(path: Path) -> bytes:
    """The boxes of iTunes' tags and of QuickTime's, in which phones put place and maker."""
    found = ((name, _mp4_box(ByteRange.to_end(path), b"moov", name)) for name in (b"udta", b"meta"))
    return _true_boxes(b"".join(_box(name, body.read()) for name, body in found if body))


def _box(name: bytes, body: bytes) -> bytes:
    return (8 + len(body)).to_bytes(4) + name + body


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    position = 0
    while 8 <= (size := int.from_bytes(data[position : position + 4])) <= len(data) - position:
        yield data[position + 4 : position + 8], data[position + 8 : position + size]
        position += size


def _true_boxes(data: bytes, keys: Sequence[bytes] = ()) -> bytes:
    """Without the stale tags. iTunes puts a tag's name inside it, and QuickTime numbers it in a list of keys."""
    kept, used = [], 0
    for kind, body in _boxes(data):
        used, name = used + 8 + len(body), b""
        if kind == b"keys":
            keys = [key for _, key in _boxes(body[8:])]
        elif kind == b"----":
            name = dict(_boxes(body)).get(b"name", b"")[4:]
        elif 0 < (number := int.from_bytes(kind)) <= len(keys):
            name = keys[number - 1]
        elif kind in (b"udta", b"meta", b"ilst"):
            version = 4 if kind == b"meta" and body.startswith(bytes(4)) else 0
            body = body[:version] + _true_boxes(body[version:], keys)
        if not is_stale(name.decode("latin-1")):
            kept.append(_box(kind, body))
    return b"".join(kept) + data[used:]


def carry_mp4_tag_boxes(boxes: bytes, encoded: Path) -> None:
    """Overwrite the tags of `encoded`, which must have reserved the room: nothing in an MP4 can move."""
    room = _mp4_box(ByteRange.to_end(encoded), b"moov", b"udta")
    assert room and room.size >= len(boxes)
    with encoded.open("r+b") as file:
        file.seek(room.start - 8)
        file.write(boxes + _box(b"free", bytes(room.size - len(boxes))))

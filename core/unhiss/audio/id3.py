"""ID3 and APE tags, which stand before and after the sound: carried as they are, less what has gone stale."""

import re
from collections.abc import Iterator
from pathlib import Path

from unhiss.audio.splice import ByteRange, splice
from unhiss.audio.stale_tags import is_stale

_ID3V1_BYTES = 128
_APE_FOOTER_BYTES = 32
_UNSYNCHRONISED, _EXTENDED_HEADER, _FOOTER = 0x80, 0x40, 0x10
# Volume adjustments, and tables of places in the old stream.
_STALE_FRAMES = {b"RVA", b"RVAD", b"RVA2", b"XRVA", b"RGAD", b"MLL", b"MLLT", b"ASPI", b"SEEK"}
_NAME_STARTS = {b"TXX": 1, b"TXXX": 1, b"COM": 4, b"COMM": 4}
_ENCODINGS = {1: "utf-16", 2: "utf-16-be"}
_WINDOWS_LEVELS = (b"PeakValue\0", b"AverageLevel\0")
_ID3V2_HEADER = re.compile(rb"ID3[\x02-\x04]\0.([\0-\x7f]{4})", re.DOTALL)
_FRAME_NAME = re.compile(rb"[A-Z0-9]{3}")


def _seven_bit(data: bytes) -> int:
    return sum(byte << 7 * place for place, byte in enumerate(reversed(data)))


def _leading(path: Path) -> Iterator[ByteRange]:
    start = 0
    while len(head := ByteRange(path, start, 10).read()) == 10 and head.startswith(b"ID3"):
        yield (tag := ByteRange(path, start, 10 + _seven_bit(head[6:]) + (10 if head[5] & _FOOTER else 0)))
        start = tag.stop


def stray_tag_end(data: bytes) -> int | None:
    """Where the tag that starts among these bytes ends, which may be far beyond them. None if none starts."""
    if found := _ID3V2_HEADER.search(data):
        return found.end() + _seven_bit(found[1])
    return len(data) if data.startswith((b"TAG", b"APETAGEX")) else None


def id3_size(path: Path) -> int:
    """The bytes that ID3v2 tags take at the start of a file."""
    return sum(tag.size for tag in _leading(path))


def leading_tags(path: Path) -> bytes:
    return b"".join(without_stale_frames(tag.read()) for tag in _leading(path))


def without_stale_frames(tag: bytes) -> bytes:
    """An ID3v2 tag of any version. One with nothing stale comes back byte for byte."""
    if len(tag) < 10 or not tag.startswith(b"ID3"):
        return tag
    version, flags, body = tag[3], tag[5], tag[10 : 10 + _seven_bit(tag[6:10])]
    if flags & _UNSYNCHRONISED and version < 4:  # In version 4 each frame sees to that itself.
        body, flags = body.replace(b"\xff\0", b"\xff"), flags & ~_UNSYNCHRONISED
    if flags & _EXTENDED_HEADER:  # It may hold a checksum of the frames.
        body = body[_seven_bit(body[:4]) if version == 4 else 4 + int.from_bytes(body[:4]) :]
    frames = list(_frames(body, version))
    kept = [frame for frame in frames if not _is_stale_frame(frame, version)]
    if len(kept) == len(frames):
        return tag
    body = b"".join(kept) + body[sum(map(len, frames)) :]
    size = bytes(len(body) >> 7 * place & 0x7F for place in (3, 2, 1, 0))
    return tag[:5] + bytes([flags & ~_EXTENDED_HEADER & ~_FOOTER]) + size + body


def _frames(body: bytes, version: int) -> Iterator[bytes]:
    position = 0
    while _FRAME_NAME.match(body, position):
        if version == 2:
            end = position + 6 + int.from_bytes(body[position + 3 : position + 6])
        else:
            stated = body[position + 4 : position + 8]
            end, seven_bit_end = (position + 10 + size for size in (int.from_bytes(stated), _seven_bit(stated)))
            # Version 4 counts in seven bits, though old iTunes did not.
            meets_next = not body[seven_bit_end : seven_bit_end + 4].strip(b"\0") or _FRAME_NAME.match(
                body, seven_bit_end
            )
            end = seven_bit_end if version == 4 and meets_next and max(stated, default=0) < 0x80 else end
        yield body[position:end]
        position = end


def _is_stale_frame(frame: bytes, version: int) -> bool:
    kind, body = (frame[:3], frame[6:]) if version == 2 else (frame[:4], frame[10:])
    if version == 4 and body:
        body = body[4:] if frame[9] & 1 else body  # Its length comes first.
        body = body.replace(b"\xff\0", b"\xff") if frame[9] & 2 else body
    if kind in _NAME_STARTS and body:
        text = body[_NAME_STARTS[kind] :].decode(_ENCODINGS.get(body[0], "latin-1"), "replace")
        return is_stale(text.partition("\0")[0])
    return kind in _STALE_FRAMES or (kind == b"PRIV" and body.startswith(_WINDOWS_LEVELS))


def _trailing(path: Path) -> tuple[ByteRange, ByteRange]:
    """The APE tag and the ID3v1 tag. Either may be empty."""
    end = path.stat().st_size
    if end > _ID3V1_BYTES and ByteRange(path, end - _ID3V1_BYTES, 3).read() == b"TAG":
        end -= _ID3V1_BYTES
    footer, size = ByteRange(path, max(0, end - _APE_FOOTER_BYTES), _APE_FOOTER_BYTES).read(), 0
    if len(footer) == _APE_FOOTER_BYTES and footer.startswith(b"APETAGEX"):
        size = int.from_bytes(footer[12:16], "little") + (_APE_FOOTER_BYTES if footer[23] & 0x80 else 0)
    size = size if _APE_FOOTER_BYTES <= size < end else 0
    return ByteRange(path, end - size, size), ByteRange.to_end(path, end)


def _without_stale_items(tag: bytes) -> bytes:
    """An APE tag: perhaps a header, then items of a size, flags, a name and a value, then a footer."""
    if not tag:
        return tag
    footer = tag[-_APE_FOOTER_BYTES:]
    header = tag[:_APE_FOOTER_BYTES] if footer[23] & 0x80 else b""
    items, kept, position = tag[len(header) : -_APE_FOOTER_BYTES], [], 0
    while (name_end := items.find(b"\0", position + 8)) > 0:
        end = name_end + 1 + int.from_bytes(items[position : position + 4], "little")
        if not is_stale(items[position + 8 : name_end].decode("latin-1")):
            kept.append(items[position:end])
        position = end
    body = b"".join(kept)
    counts = (len(body) + _APE_FOOTER_BYTES).to_bytes(4, "little") + len(kept).to_bytes(4, "little")
    header, footer = (each and each[:12] + counts + each[20:] for each in (header, footer))
    return header + body + footer if kept else b""


def carry_id3_and_ape(source: Path, encoded: Path) -> None:
    head, (ape, id3v1) = leading_tags(source), _trailing(source)
    tail = _without_stale_items(ape.read()) + id3v1.read()
    if head or tail:
        splice(encoded, [head, ByteRange(encoded, 0, _trailing(encoded)[0].start), tail])

"""Carrying tags to a file of the same format byte for byte, which keeps even those that no library knows."""

import re
from collections.abc import Iterator
from pathlib import Path

from unhiss.audio.splice import Piece, Stretch, splice

_FLAC_STREAMINFO, _FLAC_PADDING, _FLAC_SEEKTABLE = 0, 1, 3
_ID3V1_BYTES = 128
_APE_FOOTER_BYTES = 32


def id3_size(path: Path) -> int:
    """The bytes that ID3v2 tags take at the start of a file."""
    size = 0
    while len(head := Stretch(path, size, 10).read()) == 10 and head.startswith(b"ID3"):
        has_footer = head[5] & 0x10
        size += 10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1])) + (10 if has_footer else 0)
    return size


def _trailing_tags(path: Path) -> Stretch:
    start = path.stat().st_size
    if start > _ID3V1_BYTES and Stretch(path, start - _ID3V1_BYTES, 3).read() == b"TAG":
        start -= _ID3V1_BYTES
    footer = Stretch(path, max(0, start - _APE_FOOTER_BYTES), _APE_FOOTER_BYTES).read()
    if len(footer) == _APE_FOOTER_BYTES and footer.startswith(b"APETAGEX"):
        has_header = footer[23] & 0x80
        size = int.from_bytes(footer[12:16], "little") + (_APE_FOOTER_BYTES if has_header else 0)
        start -= size if size < start else 0
    return Stretch.to_end(path, start)


def carry_id3_and_ape(source: Path, encoded: Path) -> None:
    head, tail = Stretch(source, 0, id3_size(source)), _trailing_tags(source)
    if head.size or tail.size:
        splice(encoded, [head, Stretch(encoded, 0, _trailing_tags(encoded).start), tail])


def _flac_blocks(path: Path) -> Iterator[tuple[int, Stretch]]:
    position, last = id3_size(path) + 4, False
    while not last and len(header := Stretch(path, position, 4).read()) == 4:
        body = Stretch(path, position + 4, int.from_bytes(header[1:]))
        yield header[0] & 0x7F, body
        position, last = body.stop, header[0] > 0x7F


def carry_flac_blocks(source: Path, encoded: Path) -> None:
    own = list(_flac_blocks(encoded))
    stale = (_FLAC_STREAMINFO, _FLAC_PADDING, _FLAC_SEEKTABLE)
    blocks = [own[0], *(block for block in _flac_blocks(source) if block[0] not in stale)]
    pieces: list[Piece] = [Stretch(source, 0, id3_size(source)), b"fLaC"]
    for number, (kind, body) in enumerate(blocks, 1):
        pieces += [bytes([kind | (0x80 if number == len(blocks) else 0)]) + body.size.to_bytes(3), body]
    splice(encoded, [*pieces, Stretch.to_end(encoded, own[-1][1].stop)])


def carry_sphere_header(source: Path, encoded: Path, length: int) -> None:
    def header_size(path: Path) -> int:
        return int(Stretch(path, 8, 8).read())

    size = header_size(source)
    header = re.sub(rb"sample_checksum [^\n]*\n", b"", Stretch(source, 0, size).read())
    header = re.sub(rb"sample_count -i \d+", b"sample_count -i %d" % length, header)
    splice(encoded, [header[:size].ljust(size), Stretch.to_end(encoded, header_size(encoded))])


def _mp4_box(within: Stretch, name: bytes, *inner: bytes) -> Stretch | None:
    """The body of the box at that path of names."""
    position = within.start
    while position + 8 <= within.stop:
        header = Stretch(within.path, position, 16).read()
        size, header_size = int.from_bytes(header[:4]), 8
        if size == 1:
            size, header_size = int.from_bytes(header[8:]), 16
        if size < header_size or position + size > within.stop:
            break
        if header[4:8] == name:
            body = Stretch(within.path, position + header_size, size - header_size)
            return _mp4_box(body, *inner) if inner else body
        position += size
    return None


def mp4_user_data(path: Path) -> Stretch | None:
    return _mp4_box(Stretch.to_end(path), b"moov", b"udta")


def carry_mp4_user_data(tags: Stretch, encoded: Path) -> None:
    """Overwrite the tags of `encoded`, which must have reserved the room: nothing in an MP4 can move."""
    room = mp4_user_data(encoded)
    assert room and room.size >= tags.size + 8
    # This tag gives the old encoder's delay, and would shift the new sound.
    gapless = rb"----(?=\0\0\0\x1cmean.{20}\0\0\0\x14name.{4}iTunSMPB)"
    body, spare = re.sub(gapless, b"free", tags.read(), flags=re.DOTALL), room.size - tags.size
    with encoded.open("r+b") as file:
        file.seek(room.start - 8)
        file.write((8 + tags.size).to_bytes(4) + b"udta" + body + spare.to_bytes(4) + b"free" + bytes(spare - 8))

"""Opening a file with ffmpeg, and telling what it holds."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

from unhiss.audio.speakers import Speakers
from unhiss.audio.splice import ByteRange, open_nameless
from unhiss.base.errors import InputError, NotAudioError

# Formats that hold their own samples. Playlists, which name other files, are not among them.
_DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,dv,eac3,flac,flv,gsm,loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,"
    "mxf,nistsphere,nut,ogg,oma,qcp,rm,tak,truehd,tta,voc,w64,wav,wtv,wv"
)
_MUXER_OF_BRAND = {b"qt ": "mov", b"M4A": "ipod", b"M4B": "ipod", b"3gp": "3gp", b"3g2": "3g2"}
_SIGNATURES = (b"fLaC", b"OggS", b"ID3", b"NIST", b"caff", b"\x1aE\xdf\xa3")
_BROADCAST = ("mpegts", "mpeg")
_CLOCK_JUMP_SECONDS = (-1, 60)  # A step beyond these is a new clock, as where two broadcast files were joined.


@contextmanager
def open_container(source: Path | ByteRange, headerless: str | None = None) -> Iterator[InputContainer]:
    """Open by content alone, or as the `headerless` format. ffmpeg learns no name, and may open nothing else."""
    options = {"protocol_whitelist": "none", "format_whitelist": headerless or _DEMUXERS}
    opened = open_nameless(source) if isinstance(source, Path) else source.open()
    with opened as file, av.open(file, "r", headerless, container_options=options) as container:
        yield container


def muxer_of(container: InputContainer, path: Path) -> str:
    """What writes this file again: one demuxer reads a whole family."""
    demuxer, head = container.format.name.split(",")[0], ByteRange(path, 0, 400).read()
    if demuxer == "mov":
        return _MUXER_OF_BRAND.get(head[8:11], "mp4") if head[4:8] == b"ftyp" else "mov"
    if demuxer == "matroska" and b"webm" in head[:64]:
        return "webm"
    if demuxer == "mpegts" and head[4::192] == b"GGG":  # A camcorder's packets have four more bytes.
        return "m2ts"
    if demuxer == "mpeg" and head[4] >> 6 == 1:
        return "vob"
    return "adts" if demuxer == "aac" else demuxer


def is_cover(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def pictures(container: InputContainer) -> list[av.VideoStream]:
    return [each for each in container.streams.video if not is_cover(each)]


def sound_tracks(container: InputContainer) -> list[av.AudioStream]:
    """Those that can be decoded."""
    return [each for each in container.streams.audio if each.cctx and each.cctx.format and each.cctx.sample_rate]


def main_track(tracks: Sequence[av.AudioStream]) -> int:
    return next((number for number, each in enumerate(tracks) if each.disposition & Disposition.default), 0)


def speakers_of(layout: av.AudioLayout) -> Speakers:
    names = tuple(channel.name for channel in layout.channels)
    placed = not any(name.startswith(("NONE", "UNK", "UNSD", "USR", "AMBI")) for name in names)
    return names if placed and len(set(names)) == len(names) else ()


def stated_speakers(path: Path) -> Speakers:
    """Of a file that libsndfile reads, since it does not tell them."""
    with suppress(av.FFmpegError), open_container(path) as container:
        return next((speakers_of(each.cctx.layout) for each in sound_tracks(container)), ())
    return ()


def can_seek(container: InputContainer) -> bool:
    return container.format.name not in _BROADCAST


def read_packets(
    container: InputContainer, streams: Sequence[Stream], on_damage: Callable[[], None] = lambda: None
) -> Iterator[Any]:
    """As far as the file can be read, on one clock. Each stream ends with an empty packet."""
    wanted = {each.index for each in streams}
    try:
        if container.format.name in _BROADCAST:
            yield from (each for each in _on_one_clock(container.demux()) if each.stream_index in wanted)
            return
        for stream in container.streams:
            stream.discard = Discard.default if stream.index in wanted else Discard.all  # Saves reading them.
        yield from container.demux(*streams)
    except av.FFmpegError:
        on_damage()


def _on_one_clock(packets: Iterator[Any]) -> Iterator[Any]:
    """Where the clock starts again, move all that follows to the end of what came before, every track alike."""
    offsets, end = [Fraction(0)], Fraction(0)
    part: dict[int, int] = {}
    last: dict[int, int] = {}
    for packet in packets:
        index, tick = packet.stream_index, packet.time_base
        steady = packet.dts is not None and packet.stream.type in ("audio", "video")
        if steady:
            step = (packet.dts - last.get(index, packet.dts)) * float(tick)
            jumps = not _CLOCK_JUMP_SECONDS[0] < step < _CLOCK_JUMP_SECONDS[1]
            part[index], last[index] = part.get(index, len(offsets) - 1) + jumps, packet.dts
            if part[index] == len(offsets):
                offsets.append(end - packet.dts * tick)
        if offset := offsets[part.get(index, -1)]:
            shift = round(offset / tick)
            packet.pts, packet.dts = (None if each is None else each + shift for each in (packet.pts, packet.dts))
        if steady:
            end = max(end, (max(packet.dts, packet.pts or 0) + (packet.duration or 1)) * tick)
        yield packet


def why_unreadable(path: Path) -> InputError:
    head = ByteRange(path, 0, 1024).read()
    if head[4:8] == b"ftyp":
        return InputError("the MP4 file is truncated or damaged: its index is missing")
    if b"embedded-shorten" in head:
        return InputError("the SPHERE file is compressed with Shorten; unpack it with sph2pipe")
    if head[8:12] in (b"WAVE", b"AIFF", b"AIFC", b"AVI ") or head.startswith(_SIGNATURES):
        return InputError("the file is truncated or its header is damaged")
    if head.lstrip().startswith((b"#EXTM3U", b"ffconcat", b"[playlist]")):
        return NotAudioError("this is a playlist, not audio")
    return NotAudioError("not audio in any known format (for samples with no header, state the raw format)")

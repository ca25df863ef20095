"""A new container for new sound, with the source's tags, covers, chapters and other tracks around it."""

import heapq
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Stream

from unhiss.audio import containers, tags
from unhiss.audio.containers import is_cover
from unhiss.audio.info import MP4_FAMILY
from unhiss.audio.splice import ByteRange

_OPTIONS = {"wav": {"rf64": "auto"}, "aiff": {"write_id3v2": "1"}}
# Without "unofficial", Dolby Vision and the layout of a spherical picture are left out.
_OPTIONS |= {container: {"movflags": "faststart", "strict": "unofficial"} for container in MP4_FAMILY}
_OPTIONS |= {"m2ts": {"mpegts_m2ts_mode": "1", "pes_payload_size": "0"}}  # Its PCM takes one packet a payload.
_HOLDS_COVERS = {"mp3", "flac", "aiff", "ipod", "mp4"}
_TRANSPORT_STREAMS = ("mpegts", "m2ts")


def other_tracks(path: Path, cleaned: Collection[int]) -> tuple[list[int], list[int]]:
    """The indexes of the pictures, and of the other streams that are worth copying, beside these sound tracks."""
    with containers.open_container(path) as source:
        sounds = containers.sound_tracks(source)
        pictures = [each.index for each in containers.pictures(source)]
        taken = {*pictures, *(sounds[number].index for number in cleaned)}
        is_mov = containers.muxer_of(source, path) == "mov"

        def is_worth_copying(stream: Stream) -> bool:
            kind = tags.kind_of(stream)
            if kind == "time code":
                return is_mov  # Other muxers make it again from the picture's tags.
            # QuickTime's muxer would accept data of an unknown kind, and describe it wrongly.
            return kind not in (None, "cover art") and (kind != "data track" or stream.name is not None)

        return pictures, [each.index for each in source.streams if each.index not in taken and is_worth_copying(each)]


def _seconds(packet: Any) -> float:
    return float(((packet.pts or 0) if packet.dts is None else packet.dts) * float(packet.time_base))


class Muxer:
    """For each new sound track in order, call `make_room_for`, add its stream to `output` and `describe` it.

    Then `start`, and `mux` the packets of one track. The other tracks are drawn along in step.
    """

    def __init__(
        self, path: Path, container: str, source: Path | None, copies: Collection[int], options: dict[str, str]
    ) -> None:
        self._container, self._to_copy = container, sorted(copies)
        self._copies: dict[int, Stream] = {}
        self._others: Iterator[Any] = iter(())
        self._next: Any = None
        with ExitStack() as stack:
            self._source = None
            with suppress(av.FFmpegError):  # libsndfile reads some files that ffmpeg does not.
                self._source = source and stack.enter_context(containers.open_container(source))
            self._sounds = containers.sound_tracks(self._source) if self._source else []
            self._is_same = bool(source and self._source and containers.muxer_of(self._source, source) == container)
            options, muxer = _OPTIONS.get(container, {}) | options, "mpegts" if container == "m2ts" else container
            if container == "ipod":  # PyAV does not believe that this muxer takes covers.
                is_book = source and b"M4B" in ByteRange(source, 8, 4).read()
                muxer, options = "mp4", options | {"brand": "M4B " if is_book else "M4A "}
            self.output = av.open(f"file:{path}", "w", muxer, container_options=options)
            stack.enter_context(closing(self.output))
            self.close = stack.pop_all().close

    def make_room_for(self, track: int) -> None:
        """Add the copied streams that come before this sound track."""
        if self._to_copy:
            self._copy_streams(before=self._sounds[track].index)

    def describe(self, stream: Stream, track: int) -> None:
        """Give a new stream the language, name and role of the sound track that it replaces."""
        if self._source and self._sounds:
            original = self._sounds[track]
            self._take_identity(stream, original)
            own = tags.still_true(original.metadata) if self._is_same or self._source.format.name != "ogg" else {}
            stream.metadata.update({key: text for key, text in own.items() if self._is_same or key != "handler_name"})

    def _take_identity(self, stream: Stream, original: Stream) -> None:
        stream.disposition = original.disposition
        if self._is_same and self._container in _TRANSPORT_STREAMS:
            stream.id = original.id

    def _copy_streams(self, before: float) -> None:
        while self._source and self._to_copy and self._to_copy[0] < before:
            self._copy(self._source.streams[self._to_copy.pop(0)])

    def _copy(self, original: Stream) -> Stream:
        copy = self._copies[original.index] = self.output.add_stream_from_template(original, opaque=True)
        copy.metadata.update(original.metadata)
        self._take_identity(copy, original)
        if self._is_same and copy.cctx and original.cctx and not is_cover(original):
            copy.cctx.codec_tag = original.cctx.codec_tag  # Apple's players take HEVC as hvc1 only.
        return copy

    def start(self, *, reserve_bytes: int = 0) -> None:
        """With `reserve_bytes`, leave that much room for tags and covers instead of writing them."""
        if not (source := self._source):
            return
        self._copy_streams(before=len(source.streams))
        if not (self._is_same and self._container == "ogg"):  # Each of its streams has brought its own.
            self.output.metadata.update(tags.file_tags(source))
        if created := self.output.metadata.get("creation_time"):  # One that is stated twice is read as a list.
            self.output.metadata["creation_time"] = created.partition(";")[0]
        if self._container in ("ogg", "flac"):  # ffmpeg writes none to FLAC, and rounds the seconds wrongly in Ogg.
            self.output.metadata.update(tags.chapter_comments(source))
        else:
            self.output.set_chapters(source.chapters())
        copied = [source.streams[index] for index in self._copies]
        if reserve_bytes:
            self.output.metadata["comment"] = " " * reserve_bytes
        else:
            self.draw_along(self._covers(source))
        if copied:
            self.draw_along(self._copied_packets(source, copied))

    def _covers(self, source: InputContainer) -> list[Any]:
        """Their packets, where they become streams of their own."""
        covers = [each for each in source.streams.video if is_cover(each)]
        packets = []
        for packet in islice(source.demux(*covers), len(covers)):  # They come before all other packets.
            cover: Any = packet.stream
            is_png = cover.name == "png"
            mime = cover.metadata.get("mimetype", "image/png" if is_png else "image/jpeg")
            if self._container == "ogg":
                self.output.metadata.setdefault("METADATA_BLOCK_PICTURE", tags.picture_comment(bytes(packet), mime))
            elif self._container == "matroska":
                name = cover.metadata.get("filename", "cover.png" if is_png else "cover.jpg")
                self.output.add_attachment(name.encode(errors="replace").decode(), mime, bytes(packet))
            elif self._container in _HOLDS_COVERS and packet.size:
                with suppress(ValueError):  # A kind of picture that does not fit is reported as lost.
                    packet.stream, packet.pts, packet.dts = self._copy(cover), 0, 0
                    packets.append(packet)
        return packets

    def _copied_packets(self, source: InputContainer, streams: list[Stream]) -> Iterator[Any]:
        latest: dict[int, int] = {}
        source.flags |= av.container.Flags.gen_pts.value  # Some old containers state them only now and then.
        for packet in containers.read_packets(source, streams):
            if not packet.size:
                continue
            index = packet.stream_index
            if packet.dts is not None:
                # A muxer refuses time that runs backwards, as it can in a damaged or joined file.
                earliest = latest.get(index, packet.dts - 1) + (packet.stream.type in ("audio", "video"))
                if packet.dts < earliest:
                    packet.dts, packet.pts = earliest, packet.pts if packet.pts is None else max(packet.pts, earliest)
                latest[index] = packet.dts
            packet.stream = self._copies[index]
            yield packet

    def draw_along(self, packets: Iterable[Any]) -> None:
        """Packets in order of time, to go between those that are given to `mux`."""
        waiting = [] if self._next is None else [self._next]
        self._others = heapq.merge(waiting, self._others, packets, key=_seconds)
        self._next = next(self._others, None)

    def mux(self, packet: Any) -> None:
        if self._next is not None:
            self._catch_up(_seconds(packet))
        self.output.mux_one(packet)

    def _catch_up(self, seconds: float) -> None:
        while self._next is not None and _seconds(self._next) <= seconds:
            self.output.mux_one(self._next)
            self._next = next(self._others, None)

    def finish(self) -> None:
        self._catch_up(float("inf"))
        self.close()

"""A new container for new sound, with the source's tags, covers, chapters and other tracks around it."""

import base64
import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Stream

from unhiss.audio.ffmpeg_decoder import MP4_FAMILY, is_cover, main_audio, open_container
from unhiss.audio.splice import Stretch
from unhiss.base.errors import InputError

_OPTIONS = {"wav": {"rf64": "auto"}, "aiff": {"write_id3v2": "1"}}
_OPTIONS |= {container: {"movflags": "faststart"} for container in MP4_FAMILY}
_HOLDS_COVERS = {"mp3", "flac", "aiff", "ipod", "mp4"}
# Tags about the old encoding, not about the recording.
_TECHNICAL_TAGS = {"encoder", "major_brand", "minor_version", "compatible_brands", "handler_name", "vendor_id"}
_TECHNICAL_TAGS |= {"duration", "itunsmpb", "wmfsdkversion", "wmfsdkneeded", "isvbr", "deviceconformancetemplate"}
_FRONT_COVER = 3


def _without_technical(tags: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if value and key.lower() not in _TECHNICAL_TAGS}


def _tags(container: InputContainer) -> dict[str, str]:
    on_stream = main_audio(container).metadata if container.format.name == "ogg" else {}
    return _without_technical(container.metadata | on_stream)


def _other_tracks(container: InputContainer) -> list[Stream]:
    # Data tracks hold chapter titles and time codes, which the muxer writes again by itself.
    sound = main_audio(container)
    return [each for each in container.streams if each.index != sound.index and each.type != "data"]


def inventory(path: Path) -> set[str]:
    """All that a file holds beside its sound, in words."""
    with suppress(av.FFmpegError), open_container(path) as container:
        others = _other_tracks(container)
        kinds = ["cover art" if is_cover(each) else f"{each.type} track" for each in others]
        numbered = {f"{kind} {number}" for kind in kinds for number in range(2, kinds.count(kind) + 1)}
        chapters = {"chapters"} if container.chapters() else set()
        # PyAV keeps bytes that are not UTF-8 as lone surrogates, which no database or terminal takes.
        names = {key.lower().encode(errors="replace").decode() for key in _tags(container)}
        return {f"tag {name}" for name in names} | set(kinds) | numbered | chapters
    return set()


def _picture_comment(picture: bytes, codec: str) -> str:
    """A cover as Ogg holds it: FLAC's picture block, in base64."""
    mime = b"image/png" if codec == "png" else b"image/jpeg"
    header = struct.pack(f">II{len(mime)}s6I", _FRONT_COVER, len(mime), mime, 0, 0, 0, 0, 0, len(picture))
    return base64.b64encode(header + picture).decode()


def _chapter_comments(container: InputContainer) -> dict[str, str]:
    comments = {}
    for number, chapter in enumerate(container.chapters()):
        minutes, ms = divmod(round(1000 * chapter["start"] * (chapter["time_base"] or 0)), 60_000)
        comments[f"CHAPTER{number:03}"] = f"{minutes // 60:02}:{minutes % 60:02}:{ms / 1000:06.3f}"
        comments[f"CHAPTER{number:03}NAME"] = chapter["metadata"].get("title", "")
    return comments


class Muxer:
    """Add the sound's stream to `output`, call `start`, then `mux` its packets."""

    def __init__(
        self, path: Path, container: str, source: Path | None, options: dict[str, str], *, video: bool
    ) -> None:
        self._container, self._video = container, video
        self._copies: dict[int, Stream] = {}
        self._pending: Iterator[Any] = iter(())
        self._next: Any = None
        self.start_seconds = 0.0
        """When the sound starts, on the clock of the other tracks."""
        with ExitStack() as stack:
            self._source = None
            with suppress(av.FFmpegError):  # libsndfile reads some files that ffmpeg does not.
                self._source = source and stack.enter_context(open_container(source))
            options = _OPTIONS.get(container, {}) | options
            if container == "ipod":  # PyAV does not believe that this muxer takes covers.
                container, options = (
                    "mp4",
                    options | {"brand": "M4B " if source and b"M4B" in Stretch(source, 8, 4).read() else "M4A "},
                )
            self.output = av.open(f"file:{path}", "w", container, container_options=options)
            stack.enter_context(closing(self.output))
            self._close = stack.pop_all().close
        if self._source and video:
            self._copy_tracks(self._source, before=main_audio(self._source).index)

    def _copy_tracks(self, source: InputContainer, before: int) -> None:
        for track in _other_tracks(source):
            if track.index < before and track.index not in self._copies and not is_cover(track):
                self._copy(track)

    def _copy(self, track: Stream) -> None:
        try:
            copy = self._copies[track.index] = self.output.add_stream_from_template(track, opaque=True)
        except ValueError:
            if self._video and track.type == "video" and not is_cover(track):
                raise InputError("the picture cannot be copied; ask for an audio format to get the sound") from None
            return  # The report of what was lost will name it.
        copy.metadata.update(track.metadata)
        copy.disposition = track.disposition

    def start(self, sound: Stream, *, reserve_bytes: int = 0) -> None:
        """With `reserve_bytes`, leave that much room for tags and covers instead of writing them."""
        if not (source := self._source):
            return
        original, container = main_audio(source), self._container
        self.output.metadata.update(_tags(source))
        if source.format.name != "ogg":
            sound.metadata.update(_without_technical(original.metadata))
        sound.disposition = original.disposition
        if container in ("ogg", "flac"):  # ffmpeg writes none to FLAC, and rounds the seconds wrongly in Ogg.
            self.output.metadata.update(_chapter_comments(source))
        else:
            self.output.set_chapters(source.chapters())
        if self._video or container in ("matroska", "mp4", "mov"):
            self._copy_tracks(source, before=len(source.streams))
        if self._copies:
            self.start_seconds = max(0.0, float((original.start_time or 0) * (original.time_base or 0)))

        covers = [each for each in source.streams.video if is_cover(each)]
        if reserve_bytes:
            self.output.metadata["comment"] = " " * reserve_bytes
        elif covers and container in ("ogg", "matroska"):
            self._embed(source, covers[0])
        elif container in _HOLDS_COVERS:
            for cover in covers:
                self._copy(cover)
        if self._copies:
            only_covers = all(is_cover(source.streams[index]) for index in self._copies)
            packets = (each for each in source.demux() if each.stream_index in self._copies and each.size)
            self._pending = (next(packets) for _ in self._copies) if only_covers else packets
            self._next = next(self._pending, None)

    def _embed(self, source: InputContainer, cover: av.VideoStream) -> None:
        picture, codec = bytes(next(source.demux(cover))), cover.codec_context.name
        if self._container == "ogg":
            self.output.metadata["METADATA_BLOCK_PICTURE"] = _picture_comment(picture, codec)
        else:
            name, mime = ("cover.png", "image/png") if codec == "png" else ("cover.jpg", "image/jpeg")
            self.output.add_attachment(name, mime, picture)

    def mux(self, packet: Any) -> None:
        if self._next is not None:
            self._catch_up(float((packet.pts or 0) * packet.time_base))
        self.output.mux_one(packet)

    def _catch_up(self, seconds: float) -> None:
        while (packet := self._next) is not None and (packet.dts or 0) * packet.time_base <= seconds:
            if is_cover(packet.stream):
                packet.pts = packet.dts = 0
            packet.stream = self._copies[packet.stream.index]
            self.output.mux_one(packet)
            self._next = next(self._pending, None)

    def finish(self) -> None:
        self._catch_up(float("inf"))
        self.close()

    def close(self) -> None:
        self._close()

"""Compressed formats and the sound of videos, through PyAV."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from unhiss.audio import containers, iff, ogg
from unhiss.audio.blocks import resampled
from unhiss.audio.frames import FrameDecoder, as_floats
from unhiss.audio.id3 import id3_size
from unhiss.audio.info import BLOCK_SAMPLES, MP4_FAMILY, TIMESTAMPED, AudioInfo, truncation_note
from unhiss.audio.shapes import CHANGEABLE_CODECS, Shape, highest, highest_shape, in_shape
from unhiss.audio.splice import ByteRange
from unhiss.audio.timeline import AGREEING_FRAMES, Frame, Timeline, starting_time
from unhiss.base.arrays import Samples
from unhiss.base.errors import InputError, NotAudioError

_STATES_ITS_LENGTH = {"flac", "wv", "matroska", "webm", "ape", "tta", *MP4_FAMILY}
_OPUS_RATES = (8_000, 12_000, 16_000, 24_000)
_WARM_UP_SECONDS = 1  # Decoded before a starting point, since a lossy frame leans on those before it.
_NOTED_SECONDS = 0.05


class FfmpegDecoder:
    """One sound track, counted from 0; by default the main one. `headerless` names a demuxer that needs no header."""

    def __init__(self, path: Path, track: int | None = None, headerless: str | None = None) -> None:
        self.notes: list[str] = []
        self._path, self._chain = path, ogg.chained_parts(path)
        with ExitStack() as stack:
            try:
                self._container = stack.enter_context(
                    containers.open_container(next(iter(self._chain), path), headerless)
                )
            except av.FFmpegError, OSError:
                raise containers.why_unreadable(path) from None
            tracks = containers.sound_tracks(self._container)
            if not tracks:
                raise self._why_no_sound()
            track = containers.main_track(tracks) if track is None else track
            self._stream, self._codec = tracks[track], tracks[track].cctx
            if self._codec.name == "flac":
                self._codec.options = {"err_detect": "crccheck+explode"}
            self._muxer = containers.muxer_of(self._container, path)
            # FLAC numbers its frames. Elsewhere ffmpeg makes timestamps up, and the samples know better.
            self._timed = self._muxer in (*TIMESTAMPED, "flac") and not self._chain
            self._shape = self._find_shape()
            self.info = self._describe(track, len(tracks))
            self._decoder = FrameDecoder(self._shape, fills=not self._timed)
            self._frames = self._decoded(self._packets())
            self._first = list(islice(self._frames, AGREEING_FRAMES))
            self._origin = starting_time(self._first, self._shape.rate) or 0
            if self._muxer in TIMESTAMPED:
                self.info = replace(self.info, start_seconds=self._origin)
            self.close = stack.pop_all().close

    def _why_no_sound(self) -> InputError:
        if not self._container.streams.audio:
            return NotAudioError("the file has no sound track")
        layout = iff.read_layout(self._path)
        encoding = f" (format {layout.format_field(0, 2):#x}, {layout.valid_bits} bits)" if layout else ""
        return InputError(f"the sound is damaged, or its encoding{encoding} cannot be decoded")

    def _find_shape(self) -> Shape:
        name = self._codec.codec.canonical_name
        if name not in CHANGEABLE_CODECS or (name == "aac" and self._muxer in MP4_FAMILY):  # A header fixes it.
            codecs = chain([self._codec], (stream.cctx for _, stream in self._later_parts()))
            return highest([Shape(each.sample_rate, each.layout, each.bit_rate) for each in codecs])
        with containers.open_container(self._path) as second:
            stream: Any = second.streams[self._stream.index]
            return highest_shape(stream.cctx, containers.read_packets(second, [stream]))

    def _describe(self, track: int, tracks: int) -> AudioInfo:
        container, stream, muxer, codec = self._container, self._stream, self._muxer, self._codec
        name, setup, rate = codec.codec.canonical_name, codec.extradata or b"", self._shape.rate
        if name == "opus" and (original := int.from_bytes(setup[12:16], "little")) in _OPUS_RATES:
            rate = rate if self._chain or muxer in MP4_FAMILY else original  # MP4 counts Opus at 48 kHz only.
        has_video = bool(containers.pictures(container))
        own_duration = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else None
        # Matroska counts its duration from zero, wherever the sound starts.
        seconds = own_duration or max(0, (container.duration or 0) - max(0, container.start_time or 0)) / av.time_base
        seconds *= self._path.stat().st_size / self._chain[0].size if self._chain else 1
        stated = muxer in _STATES_ITS_LENGTH and bool(own_duration or len(container.streams) == 1)
        if muxer == "mp3":
            stated = container.duration_estimation_method != "bitrate" and any(
                mark in ByteRange(self._path, id3_size(self._path), 64).read() for mark in (b"Xing", b"Info", b"VBRI")
            )
        length = round(seconds * rate) or None
        return AudioInfo(
            container=muxer,
            codec=name,
            rate=rate,
            channels=self._shape.layout.nb_channels,
            length=length if stated else None,
            estimated_length=length,
            bits=self._bits(name, setup),
            bit_rate=self._shape.bit_rate or (None if has_video else container.bit_rate // tracks) or None,
            speakers=containers.speakers_of(self._shape.layout),
            has_video=has_video,
            track=track,
            tracks=tracks,
        )

    def _bits(self, codec: str, setup: bytes) -> int | None:
        if codec == "flac" and len(setup) >= 14:
            return (int.from_bytes(setup[12:14]) >> 4 & 31) + 1
        if codec == "alac" and len(setup) >= 18:
            return setup[17]
        sample_format = self._codec.format
        if not sample_format or sample_format.name.startswith(("flt", "dbl")) or codec in ("mp2", "mp3"):
            return None
        if codec == "wavpack" and self._muxer == "wv":
            return 8 * (ByteRange(self._path, 24, 1).read()[0] % 4 + 1)
        return 24 if 16 < self._codec.bits_per_raw_sample <= 24 else sample_format.bits

    def blocks(self, start: int) -> Iterator[Samples]:
        rate = self._shape.rate
        return resampled(self._blocks(round(start * rate / self.info.rate)), rate, self.info.rate)

    def _blocks(self, start: int) -> Iterator[Samples]:
        rate, first, frames, position = self._shape.rate, self._first, self._frames, 0
        earliest = self._origin + start / rate - _WARM_UP_SECONDS
        skips = bool(first) and first[-1].seconds is not None and earliest > first[-1].seconds + _WARM_UP_SECONDS
        if skips:
            frames = self._decoded(self._packets_from(earliest))
            first = list(islice(frames, AGREEING_FRAMES))
            position = round(((starting_time(first, rate) or earliest) - self._origin) * rate)
        timeline, decoded = Timeline(rate), chain(first, frames)
        # The range may begin inside a gap, before the first frame that is left.
        gap = np.broadcast_to(self.info.dtype(0), (max(0, position - start), self.info.channels))
        yield from (gap[each : each + BLOCK_SAMPLES] for each in range(0, len(gap), BLOCK_SAMPLES))
        for block in timeline.blocks(decoded if self._timed else (Frame(each.samples, None) for each in decoded)):
            if position + len(block) > start:
                yield block[max(0, start - position) :]
            position += len(block)
        if not skips:
            self._note_damage(position, timeline)
            self._note_timing(timeline)

    def _packets(self) -> Iterator[Any]:
        return containers.read_packets(self._container, [self._stream], self._note_cut)

    def _packets_from(self, seconds: float) -> Iterator[Any]:
        tick = float(self._stream.time_base)
        if containers.can_seek(self._container):
            with suppress(av.FFmpegError):  # Only saves time: where it fails, the packets are passed over one by one.
                self._container.seek(round((seconds - _WARM_UP_SECONDS) / tick), stream=self._stream)
        return dropwhile(lambda packet: packet.pts is None or packet.pts * tick < seconds, self._packets())

    def _decoded(self, packets: Iterator[Any]) -> Iterator[Frame]:
        for frame in in_shape(chain(self._decoder.frames(self._codec, packets), self._later_frames()), self._shape):
            if frame.samples:
                yield Frame(as_floats(frame, self.info.dtype), None if self._chain else frame.time)

    def _later_frames(self) -> Iterator[av.AudioFrame]:
        for container, stream in self._later_parts():
            yield from self._decoder.frames(stream.cctx, containers.read_packets(container, [stream], self._note_cut))

    def _later_parts(self) -> Iterator[tuple[InputContainer, av.AudioStream]]:
        """Of a chained Ogg file. ffmpeg would stop at the first that has another shape."""
        for part in self._chain[1:]:
            with (
                suppress(av.FFmpegError),
                containers.open_container(part) as container,
            ):  # One may be cut in its header.
                if tracks := containers.sound_tracks(container):
                    yield container, tracks[0]

    def _note_cut(self) -> None:
        self.notes.append("the file is damaged or truncated, and was read as far as it goes")

    def _note_damage(self, decoded: int, timeline: Timeline) -> None:
        info, found = self.info, round(decoded * self.info.rate / self._shape.rate)
        if self._decoder.ends_badly and not decoded:
            raise InputError("the sound is damaged: none of it can be decoded")
        # Lossy headers count the codec's delay and padding in different ways.
        slack = 0 if info.container == "flac" else info.rate // 8 + 2 * 1152
        if info.length and found < info.length - slack:
            self.notes.append(truncation_note(found, info.length, info.rate))
        elif self._decoder.ends_badly or (info.container == "ogg" and not ogg.is_closed(self._path)):
            self.notes.append("the file is truncated: it stops in the middle of the stream")
        # FLAC has no pauses, so any gap in it is damage.
        if lost := timeline.filled / self._shape.rate if info.container == "flac" else self._decoder.lost_seconds:
            self.notes.append(f"{lost:.2f} s of the sound is damaged or missing, and became silence")

    def _note_timing(self, timeline: Timeline) -> None:
        rate = self._shape.rate
        paused = 0 if self.info.container == "flac" else timeline.filled / rate - self._decoder.lost_seconds
        changes = {
            "silence added": paused,
            "overlap removed": timeline.dropped / rate,
            "drift resampled away": abs(timeline.stretched) / rate,
        }
        if made := [f"{seconds:.2f} s of {what}" for what, seconds in changes.items() if seconds >= _NOTED_SECONDS]:
            self.notes.append(f"to follow the sound's timestamps: {', '.join(made)}")

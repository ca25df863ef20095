"""Compressed formats and the sound of videos, through PyAV."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition, Stream
from numpy.typing import NDArray

from unhiss.audio import iff
from unhiss.audio.blocks import resampled, sliced
from unhiss.audio.info import BLOCK_SAMPLES, AudioInfo, truncation_note
from unhiss.audio.splice import Stretch
from unhiss.audio.verbatim import id3_size
from unhiss.base.arrays import Samples
from unhiss.base.errors import InputError, NotAudioError

# Formats that hold their own samples. Playlists, which name other files, are not among them.
_DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,mxf,nistsphere,"
    "ogg,tta,w64,wav,wv"
)
_MUXER_OF_BRAND = {"qt": "mov", "M4A": "ipod", "M4B": "ipod", "3gp": "3gp", "3g2": "3g2"}
MP4_FAMILY = {"mp4", *_MUXER_OF_BRAND.values()}
_STATES_ITS_LENGTH = {"flac", "wv", "ogg", "matroska", "webm", "ape", "tta", *MP4_FAMILY}
_OPUS_RATES = (8_000, 12_000, 16_000, 24_000)
_WARM_UP_SECONDS = 1  # Decoded before a starting point, since a lossy frame leans on those before it.
_GAP_SECONDS = (0.1, 600)  # Smaller is jitter, and larger is a jump of the clock.


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    """Open by content alone: ffmpeg learns no name, and may open nothing else."""
    options = {"protocol_whitelist": "none", "format_whitelist": _DEMUXERS}
    with (
        os.fdopen(os.open(path, os.O_RDONLY), "rb") as file,
        av.open(file, "r", container_options=options) as container,
    ):
        yield container


def is_cover(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def main_audio(container: InputContainer) -> av.AudioStream:
    streams = container.streams.audio
    if not streams:
        raise NotAudioError("the file has no sound track")
    return next((stream for stream in streams if stream.disposition & Disposition.default), streams[0])


class FfmpegDecoder:
    def __init__(self, path: Path) -> None:
        self.notes: list[str] = []
        self._path = path
        with ExitStack() as stack:
            try:
                self._container = stack.enter_context(open_container(path))
            except (av.FFmpegError, OSError):
                raise _why_unreadable(path) from None
            self._stream = main_audio(self._container)
            self._codec = self._stream.codec_context
            if not (self._codec and self._codec.format and self._codec.sample_rate):
                layout = iff.read_layout(path)
                encoding = f" (format {layout.format_field(0, 2):#x}, {layout.valid_bits} bits)" if layout else ""
                raise InputError(f"the sound is damaged, or its encoding{encoding} cannot be decoded")
            if self._codec.name == "flac":
                self._codec.options = {"err_detect": "crccheck+explode"}
            if (tracks := len(self._container.streams.audio)) > 1:
                self.notes.append(f"only the main one of {tracks} sound tracks was read")
            self._format, self._layout, self._rate = self._codec.format, self._codec.layout, self._codec.sample_rate
            self.info = self._describe()
            self.close = stack.pop_all().close

    def _describe(self) -> AudioInfo:
        container, stream, muxer = self._container, self._stream, self._muxer()
        name, setup, rate = self._codec.codec.canonical_name, self._codec.extradata or b"", self._rate
        if name == "opus" and (original := int.from_bytes(setup[12:16], "little")) in _OPUS_RATES:
            rate = original
        has_video = any(not is_cover(each) for each in container.streams.video)
        own_duration = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else None
        seconds = own_duration or (container.duration or 0) / av.time_base
        stated = muxer in _STATES_ITS_LENGTH and bool(own_duration or len(container.streams) == 1)
        if muxer == "mp3":
            first_frame = Stretch(self._path, id3_size(self._path), 64).read()
            stated = any(mark in first_frame for mark in (b"Xing", b"Info", b"VBRI"))
        length = round(seconds * rate) or None
        return AudioInfo(
            container=muxer,
            codec=name,
            rate=rate,
            channels=self._layout.nb_channels,
            length=length if stated and muxer != "ogg" else None,
            estimated_length=length,
            bits=self._bits(name, setup),
            bit_rate=self._codec.bit_rate or (None if has_video else container.bit_rate) or None,
            layout=self._layout.name,
            has_video=has_video,
        )

    def _muxer(self) -> str:
        demuxer = self._container.format.name.split(",")[0]
        if demuxer == "mov":
            return _MUXER_OF_BRAND.get(self._container.metadata.get("major_brand", "qt").strip()[:3], "mp4")
        if demuxer == "matroska" and b"webm" in Stretch(self._path, 0, 64).read():
            return "webm"
        return "adts" if demuxer == "aac" else demuxer

    def _bits(self, codec: str, setup: bytes) -> int | None:
        if codec == "flac" and len(setup) >= 14:
            return (int.from_bytes(setup[12:14]) >> 4 & 31) + 1
        if codec == "alac" and len(setup) >= 18:
            return setup[17]
        if self._format.name.startswith(("flt", "dbl")) or codec in ("mp2", "mp3"):
            return None
        if codec == "wavpack":
            return 8 * (Stretch(self._path, 24, 1).read()[0] % 4 + 1)
        return 24 if "24" in codec else self._format.bits

    def blocks(self, start: int) -> Iterator[Samples]:
        decoded = self._gathered(self._arrays(round(start * self._rate / self.info.rate)))
        return resampled(decoded, self._rate, self.info.rate)

    def _gathered(self, arrays: Iterator[NDArray[Any]]) -> Iterator[Samples]:
        held: list[NDArray[Any]] = []
        length = 0
        for array in arrays:
            held.append(array)
            length += len(array)
            if length >= BLOCK_SAMPLES:
                yield self._to_float(np.concatenate(held))
                held, length = [], 0
        if length:
            yield self._to_float(np.concatenate(held))

    def _to_float(self, array: NDArray[Any]) -> Samples:
        samples = array.astype(self.info.dtype, copy=False)
        if array.dtype.kind != "f":
            samples *= 2.0 ** (1 - self._format.bits)
            samples -= array.dtype.kind == "u"
        return samples

    def _arrays(self, start: int) -> Iterator[NDArray[Any]]:
        """The stream from sample `start`, in the codec's own type, with silence for what is missing."""
        stream, rate = self._stream, self._rate
        per_tick = float((stream.time_base or 0) * rate)
        # MP4 pads the last frame, and states where the sound ends.
        stop = self.info.length if self.info.container in MP4_FAMILY and rate == self.info.rate else None
        origin: int | None = None
        position = filled = 0
        skipped = missing = False
        for packet in self._packets():
            far = origin is not None and packet.pts is not None
            if far and ((packet.pts or 0) - (origin or 0)) * per_tick < start - _WARM_UP_SECONDS * rate:
                if not skipped:
                    self._jump(round((origin or 0) + (start - 2 * _WARM_UP_SECONDS * rate) / per_tick))
                skipped = True
                continue
            try:
                frames = self._codec.decode(packet)
            except av.FFmpegError:
                missing = True
                continue
            for frame in frames:
                origin = frame.pts if origin is None else origin
                due = position if frame.pts is None or origin is None else round((frame.pts - origin) * per_tick)
                gap = due - position
                parts = [self._array(frame)]
                if skipped:
                    position = due
                elif (
                    (0 if missing or self.info.container == "flac" else _GAP_SECONDS[0] * rate)
                    < gap
                    < _GAP_SECONDS[1] * rate
                ):
                    filled += gap
                    parts.insert(0, np.full((gap, self.info.channels), self._zero, parts[0].dtype))
                skipped = missing = False
                for part in parts:
                    if position >= start and (stop is None or position + len(part) <= stop):
                        yield part
                    elif stop is None or position < stop:
                        yield from sliced([part], start - position, stop and stop - position)
                    position += len(part)
        if not skipped:
            self._note_damage(position, filled, ends_badly=missing)

    @property
    def _zero(self) -> int:
        return 128 if self._format.name.startswith("u8") else 0

    def _jump(self, timestamp: int) -> None:
        """Only saves time: where it fails, the packets are passed over one by one."""
        with suppress(av.FFmpegError):
            self._container.seek(timestamp, stream=self._stream)

    def _packets(self) -> Iterator[Any]:
        try:
            yield from self._container.demux(self._stream)
        except av.FFmpegError:
            self.notes.append("the file is damaged or truncated, and was read as far as it goes")

    def _array(self, frame: av.AudioFrame) -> NDArray[Any]:
        frames = [frame]
        if (frame.sample_rate, frame.layout, frame.format.name) != (self._rate, self._layout, self._format.name):
            # Joined files change their format on the way.
            converter = av.AudioResampler(self._format, self._layout, self._rate)
            frames = converter.resample(frame) + converter.resample(None)
        arrays = [self._interleaved(each) for each in frames]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    def _interleaved(self, frame: av.AudioFrame) -> NDArray[Any]:
        if self._format.name == "s64":  # PyAV has no array type for it.
            count = frame.samples * self.info.channels
            return np.frombuffer(bytes(frame.planes[0]), np.int64, count).reshape(frame.samples, -1)
        array = frame.to_ndarray()
        return array.T if self._format.is_planar else array.reshape(frame.samples, -1)

    def _note_damage(self, decoded: int, filled: int, *, ends_badly: bool) -> None:
        info, found = self.info, round(decoded * self.info.rate / self._rate)
        if ends_badly and not decoded:
            raise InputError("the sound is damaged: none of it can be decoded")
        # Lossy headers count the codec's delay and padding in different ways.
        slack = 0 if info.container == "flac" else info.rate // 8 + 2 * 1152
        if info.length and found < info.length - slack:
            self.notes.append(truncation_note(found, info.length, info.rate))
        elif ends_badly or (info.container == "ogg" and not _ogg_is_closed(self._path)):
            self.notes.append("the file is truncated: it stops in the middle of the stream")
        if filled:
            self.notes.append(f"{filled / self._rate:.2f} s of the sound is damaged or missing, and became silence")


def _ogg_is_closed(path: Path) -> bool:
    """Whether the last page has the end-of-stream flag. A page is under 64 KiB."""
    tail = Stretch.to_end(path, max(0, path.stat().st_size - 2**16)).read()
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) > 27 and bool(page[5] & 4) and len(page) >= 27 + page[26] + sum(page[27 : 27 + page[26]])


def _why_unreadable(path: Path) -> InputError:
    head = Stretch(path, 0, 1024).read()
    if head[4:8] == b"ftyp":
        return InputError("the MP4 file is truncated or damaged: its index is missing")
    if b"embedded-shorten" in head:
        return InputError("the SPHERE file is compressed with Shorten; unpack it with sph2pipe")
    if head[8:12] in (b"WAVE", b"AIFF", b"AIFC") or head.startswith((b"fLaC", b"OggS", b"ID3", b"NIST")):
        return InputError("the file is truncated or its header is damaged")
    if head.lstrip().startswith((b"#EXTM3U", b"ffconcat", b"[playlist]")):
        return NotAudioError("this is a playlist, not audio")
    return NotAudioError("not audio in any known format (for samples with no header, state the raw format)")

"""From the samples of one sound track to packets that play at the right time."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import av
import numpy as np
from av.container import OutputContainer
from numpy.typing import NDArray

from unhiss.audio.info import MP4_FAMILY, AudioInfo
from unhiss.audio.mp3 import Mp3Trimmer
from unhiss.audio.speakers import usual_order
from unhiss.audio.vorbis import VorbisEncoder

_ENCODERS = {"mp3": "libmp3lame", "opus": "libopus"}
_SAMPLE_FORMATS = {"int16": "s16", "int32": "s32", "int64": "s64", "float32": "flt", "float64": "dbl"}
_FRAME_SAMPLES = 16_384  # Codecs with no frame size of their own make one packet of each frame.
_DISC_FRAMES_A_SECOND = {"pcm_bluray": 200, "pcm_dvd": 600}


class TrackEncoder(Protocol):
    stream: av.AudioStream

    def encode(self, samples: NDArray[Any]) -> Iterable[Any]: ...

    def finish(self) -> Iterable[Any]: ...

    def close(self) -> None: ...


def open_track_encoder(output: OutputContainer, info: AudioInfo, beside: Path) -> TrackEncoder:
    return VorbisEncoder(output, info, beside) if info.codec == "vorbis" else _FfmpegTrackEncoder(output, info)


def _states_delay(info: AudioInfo) -> bool:
    """Whether the file can tell a player to skip the silence that an encoder puts first."""
    if info.container in MP4_FAMILY:
        return info.start_seconds <= 0 or info.codec == "opus"
    return info.container in ("ogg", "matroska", "webm") or info.container == info.codec == "mp3"


class _FfmpegTrackEncoder:
    def __init__(self, output: OutputContainer, info: AudioInfo) -> None:
        self._info, self._dtype = info, np.dtype(info.stored_dtype)
        any_order = info.container in ("mov", "caf", "aiff") and info.codec.startswith("pcm")
        self._order = usual_order(() if any_order else info.speakers, info.channels)
        layout = "+".join(info.speakers[each] for each in self._order) if info.speakers else f"{info.channels} channels"
        # The DVD encoder's frames are too long for its muxer to time well, which packs plain 16-bit samples itself.
        encoder = "pcm_s16be" if (info.codec, info.bits) == ("pcm_dvd", 16) else _ENCODERS.get(info.codec, info.codec)
        stream = output.add_stream(encoder, info.rate, layout=layout)
        assert isinstance(stream, av.AudioStream)
        self.stream, codec = stream, stream.cctx
        offered = [each.name for each in codec.codec.audio_formats or ()]
        wanted = _SAMPLE_FORMATS[self._dtype.name]
        codec.format = next((name for name in offered if name.removesuffix("p") == wanted), offered[0])
        codec.time_base = Fraction(1, info.rate)
        codec.options.update(self._options())
        if info.bit_rate and not info.bits:
            codec.bit_rate = info.bit_rate
        codec.open()

        # Where the delay cannot be stated, as many samples are dropped, so that the rest stay in place.
        self._to_drop = 0 if _states_delay(info) else codec.initial_padding
        # A codec that holds nothing back to flush would then end short.
        self._to_append = 0 if codec.codec.delay or codec.frame_size > 1_000 else self._to_drop
        self._position = round(info.start_seconds * info.rate) + self._to_drop
        self._to_prepend = 0
        if info.container == "avi" and info.start_seconds > 0:  # It cannot state a start either.
            self._to_prepend, self._position = self._position - self._to_drop, self._to_drop
        self._mp3 = Mp3Trimmer(codec.initial_padding) if info.codec == "mp3" else None
        self._is_empty = True

    def _options(self) -> dict[str, str]:
        info = self._info
        if info.bits and info.bits > 16 and not info.codec.startswith("pcm"):
            return {"bits_per_raw_sample": "24" if info.bits <= 24 else "32", "strict": "experimental"}
        if info.codec == "opus" and not info.speakers:
            return {"mapping_family": "255"}  # Channels with no places.
        # The default search takes three times as long, for no gain at the rates that speech is kept at.
        return {"aac_coder": "fast"} if info.codec == "aac" else {}

    def encode(self, samples: NDArray[Any]) -> Iterator[Any]:
        while self._to_prepend:
            length = min(self._to_prepend, _FRAME_SAMPLES)
            self._to_prepend -= length
            yield from self._after_dropping(self._silence(length))
        yield from self._after_dropping(samples if self._order == sorted(self._order) else samples[:, self._order])

    def _after_dropping(self, samples: NDArray[Any]) -> Iterator[Any]:
        samples, self._to_drop = samples[self._to_drop :], max(0, self._to_drop - len(samples))
        return self._packets(samples)

    def _silence(self, length: int) -> NDArray[Any]:
        return np.zeros((length, self._info.channels), self._dtype)

    def _packets(self, samples: NDArray[Any]) -> Iterator[Any]:
        rate, layout = self._info.rate, self.stream.cctx.layout
        frames_a_second = _DISC_FRAMES_A_SECOND.get(self._info.codec)
        step = rate // frames_a_second if frames_a_second else _FRAME_SAMPLES
        for start in range(0, len(samples), step):
            part = samples[start : start + step]
            frame = av.AudioFrame(_SAMPLE_FORMATS[self._dtype.name], layout, len(part))
            frame.planes[0].update(part.tobytes().ljust(frame.planes[0].buffer_size, b"\0"))
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), self._position
            self._position, self._is_empty = self._position + len(part), False
            packets = self.stream.encode(frame)
            yield from self._mp3.trimmed(packets) if self._mp3 else packets

    def finish(self) -> Iterator[Any]:
        yield from self._packets(self._silence(self._to_append or int(self._is_empty)))
        if not self._mp3:
            yield from self.stream.encode(None)
            return
        self._mp3.end = self._position
        while not self._mp3.done:
            yield from self._packets(self._silence(4_096))

    def close(self) -> None:
        pass

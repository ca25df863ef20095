"""Writing compressed formats, videos and conversions, through PyAV."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from unhiss.audio import iff, verbatim
from unhiss.audio.ffmpeg_decoder import open_container
from unhiss.audio.info import AudioInfo
from unhiss.audio.mp3 import Mp3Trimmer
from unhiss.audio.muxer import Muxer, inventory
from unhiss.audio.sndfile_encoder import VorbisFile
from unhiss.base.atomic import scratch_beside
from unhiss.base.errors import InputError

_ENCODERS = {"mp3": "libmp3lame", "opus": "libopus"}
_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")
_SAMPLE_FORMATS = {"int16": "s16", "int32": "s32", "int64": "s64", "float32": "flt", "float64": "dbl"}
# Delays that these containers cannot state. The first samples are dropped, so that the rest stay in place.
_UNSTATED_DELAY = {("adts", "aac"): 1024, ("ac3", "ac3"): 256, ("eac3", "eac3"): 256, ("mp3", "mp2"): 481}
_TAGGED_OUTSIDE = ("mp3", "adts", "ac3", "eac3", "wv")
_CHUNK_NAMES = {b"bext": "broadcast-WAV data", b"iXML": "iXML data", b"cue ": "markers", b"MARK": "markers"}


@contextmanager
def _explained(info: AudioInfo) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise InputError(
            f"cannot write {info.codec} in {info.container}: {error.strerror}; try another format"
        ) from None


class FfmpegEncoder:
    def __init__(self, path: Path, info: AudioInfo, source: Path, *, keep_metadata: bool, same_format: bool) -> None:
        self._path, self._info, self._source, self._keep_metadata = path, info, source, keep_metadata
        copy_bytes = keep_metadata and same_format
        self._verbatim = copy_bytes and info.container in (*_TAGGED_OUTSIDE, "flac")
        self._mp4_tags = verbatim.mp4_user_data(source) if copy_bytes and info.container in ("ipod", "mp4") else None
        self._to_drop = _UNSTATED_DELAY.get((info.container, info.codec), 0)
        self._stream: av.AudioStream | None = None
        self._position = 0
        self._mp3: Mp3Trimmer | None = None
        with _explained(info), ExitStack() as stack:
            container = "mp2" if (info.container, info.codec) == ("mp3", "mp2") else info.container
            options = {"id3v2_version": "0" if self._verbatim else "3"} if container == "mp3" else {}
            tagged = source if keep_metadata and not self._verbatim else None
            self._muxer = stack.enter_context(closing(Muxer(path, container, tagged, options, video=info.has_video)))
            self._vorbis = None
            if info.codec == "vorbis":
                self._vorbis_path = stack.enter_context(scratch_beside(path))
                self._vorbis = stack.enter_context(closing(VorbisFile(self._vorbis_path, info)))
            self.close = stack.pop_all().close

    def _open_stream(self, sample_format: str) -> av.AudioStream:
        info = self._info
        named = info.layout and "channels" not in info.layout
        layout = info.layout if named else _LAYOUTS[info.channels - 1]
        stream = self._muxer.output.add_stream(_ENCODERS.get(info.codec, info.codec), info.rate, layout=layout)
        assert isinstance(stream, av.AudioStream)
        codec = stream.codec_context
        offered = [each.name for each in codec.codec.audio_formats or ()]
        codec.format = next((name for name in offered if name.removesuffix("p") == sample_format), offered[0])
        codec.time_base = Fraction(1, info.rate)
        if info.bits and info.bits > 16 and not info.codec.startswith("pcm"):
            codec.options = {"bits_per_raw_sample": "24" if info.bits <= 24 else "32", "strict": "experimental"}
        elif not info.bits and info.bit_rate:
            codec.bit_rate = info.bit_rate
            # The default search takes three times as long, for no gain at the rates that speech is kept at.
            codec.options = {"aac_coder": "fast"} if info.codec == "aac" else {}
        if info.codec == "mp3":
            codec.open()
            self._mp3 = Mp3Trimmer(codec.initial_padding)
        self._start(stream)
        self._position = round(self._muxer.start_seconds * info.rate)
        return stream

    def _start(self, stream: av.AudioStream) -> None:
        self._muxer.start(stream, reserve_bytes=self._mp4_tags.size + 8 if self._mp4_tags else 0)

    def write(self, samples: NDArray[Any]) -> None:
        if self._vorbis:
            self._vorbis.write(samples)
            return
        samples, self._to_drop = samples[self._to_drop :], max(0, self._to_drop - len(samples))
        if len(samples):
            self._encode(samples)

    def _encode(self, samples: NDArray[Any]) -> None:
        sample_format = _SAMPLE_FORMATS[samples.dtype.name]
        with _explained(self._info):
            stream = self._stream = self._stream or self._open_stream(sample_format)
            # Codecs with no frame size of their own make one packet of each frame, so keep frames short.
            for start in range(0, len(samples), 16_384):
                part = np.ascontiguousarray(samples[start : start + 16_384])
                frame = av.AudioFrame(sample_format, stream.codec_context.layout, len(part))
                frame.planes[0].update(part.tobytes().ljust(frame.planes[0].buffer_size, b"\0"))
                frame.sample_rate, frame.time_base = self._info.rate, Fraction(1, self._info.rate)
                frame.pts = self._position
                self._position += len(part)
                packets = stream.encode(frame)
                for packet in self._mp3.trimmed(packets) if self._mp3 else packets:
                    self._muxer.mux(packet)

    def finish(self) -> set[str]:
        """Complete the file, and name what the source held that it lacks."""
        with _explained(self._info):
            if self._vorbis:
                self._vorbis.close()
                self._mux_vorbis()
            else:
                if not self._stream:
                    self._encode(np.zeros((1, self._info.channels), np.float32))
                if self._mp3:
                    self._mp3.end = self._position
                    while not self._mp3.done:
                        self._encode(np.zeros((4_096, self._info.channels), np.float32))
                for packet in self._stream.encode(None) if self._stream and not self._mp3 else ():
                    self._muxer.mux(packet)
            self._muxer.finish()
        if self._verbatim:
            carry = verbatim.carry_flac_blocks if self._info.container == "flac" else verbatim.carry_id3_and_ape
            carry(self._source, self._path)
            return set()
        if self._mp4_tags:
            verbatim.carry_mp4_user_data(self._mp4_tags, self._path)
        return self._lost() if self._keep_metadata else set()

    def _mux_vorbis(self) -> None:
        with open_container(self._vorbis_path) as encoded:
            stream = self._muxer.output.add_stream_from_template(encoded.streams.audio[0], opaque=True)
            self._start(stream)
            offset = round(self._muxer.start_seconds * self._info.rate)
            for packet in encoded.demux():
                if packet.size and packet.pts is not None:
                    packet.pts = packet.dts = packet.pts + offset
                    packet.stream = stream
                    self._muxer.mux(packet)

    def _lost(self) -> set[str]:
        held = inventory(self._source)
        lost = held - inventory(self._path) if held else set()
        if layout := iff.read_layout(self._source):
            lost |= {_CHUNK_NAMES[chunk.name] for chunk in layout.metadata if chunk.name in _CHUNK_NAMES}
        return lost

"""Writing compressed formats, videos and conversions, through PyAV."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from unhiss.audio import id3, iff, verbatim
from unhiss.audio.info import MP4_FAMILY, AudioInfo, Target
from unhiss.audio.muxer import Muxer
from unhiss.audio.tags import inventory
from unhiss.audio.track_encoders import TrackEncoder, open_track_encoder
from unhiss.base.errors import InputError

_TAGGED_OUTSIDE = ("mp3", "adts", "ac3", "eac3", "wv")
_CHUNK_NAMES = {b"bext": "broadcast-WAV data", b"iXML": "iXML data", b"cue ": "markers", b"MARK": "markers"}
_TRIAL_SECONDS = 0.2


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


class _Spool:
    """The packets of a finished track, which wait on disk while the other tracks are cleaned."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._count = 0
        self._kept: dict[int, Any] = {}  # Side data cannot be stored, and only the first and last packets have any.
        self.close = self._file.close

    def add(self, packet: Any) -> None:
        if not self._count or next(packet.iter_sidedata(), None) is not None:
            self._kept[self._count] = packet
        else:
            pickle.dump((bytes(packet), packet.pts, packet.duration), self._file)
        self._count += 1

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        stream, time_base = (self._kept[0].stream, self._kept[0].time_base) if self._kept else (None, 1)
        for number in range(self._count):
            if (packet := self._kept.get(number)) is None:
                data, pts, duration = pickle.load(self._file)
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, time_base, True
                packet.pts, packet.dts, packet.duration = pts, pts, duration
            yield packet


class FfmpegEncoder:
    """Takes the target's tracks one after another."""

    def __init__(self, path: Path, target: Target, source: Path, *, keep_metadata: bool) -> None:
        info = target.tracks[0]
        self._path, self._info, self._source, self._keep_metadata = path, info, source, keep_metadata
        copy_bytes = keep_metadata and target.suffix is None
        self._verbatim = copy_bytes and info.container in (*_TAGGED_OUTSIDE, "flac")
        self._mp4_tags = verbatim.mp4_tag_boxes(source) if copy_bytes and info.container in MP4_FAMILY else b""
        with _explained(info), ExitStack() as stack:
            container = "mp2" if (info.container, info.codec) == ("mp3", "mp2") else info.container
            options = {"id3v2_version": "0" if self._verbatim else "3"} if container == "mp3" else {}
            tagged = source if keep_metadata and not self._verbatim else None
            self._muxer = stack.enter_context(closing(Muxer(path, container, tagged, target.copies, options)))
            encoders: dict[int, TrackEncoder] = {}
            for each in sorted(target.tracks, key=lambda each: each.track):
                self._muxer.make_room_for(each.track)
                encoder = stack.enter_context(closing(open_track_encoder(self._muxer.output, each, path)))
                self._muxer.describe(encoder.stream, each.track)
                encoders[each.track] = encoder
            self._muxer.start(reserve_bytes=len(self._mp4_tags) + 8 if self._mp4_tags else 0)
            self._encoders = [encoders[each.track] for each in target.tracks]
            self._spools = [stack.enter_context(closing(_Spool(path.parent))) for _ in target.tracks[1:]]
            self.close = stack.pop_all().close

    def write(self, samples: NDArray[Any]) -> None:
        self._pass_on(self._encoders[0].encode(samples))

    def end_track(self) -> None:
        self._pass_on(self._encoders.pop(0).finish())
        if self._spools:
            self._muxer.draw_along(self._spools.pop(0))

    def _pass_on(self, packets: Iterable[Any]) -> None:
        take = self._spools[0].add if self._spools else self._muxer.mux
        with _explained(self._info):
            for packet in packets:
                take(packet)

    def finish(self) -> set[str]:
        """Complete the file, and name what the source held that it lacks."""
        with _explained(self._info):
            self._muxer.finish()
        if self._verbatim:
            carry = verbatim.carry_flac_blocks if self._info.container == "flac" else id3.carry_id3_and_ape
            carry(self._source, self._path)
            return set()
        if self._mp4_tags:
            verbatim.carry_mp4_tag_boxes(self._mp4_tags, self._path)
        return self._lost() if self._keep_metadata else set()

    def _lost(self) -> set[str]:
        held = inventory(self._source)
        lost = held - inventory(self._path) if held else set()
        if layout := iff.read_layout(self._source):
            lost |= {_CHUNK_NAMES[chunk.name] for chunk in layout.metadata if chunk.name in _CHUNK_NAMES}
        return lost


def can_write(target: Target, source: Path) -> bool:
    """Found by writing a moment of silence: what each muxer and encoder takes is stated nowhere else."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            encoder = FfmpegEncoder(Path(folder, "trial"), target, source, keep_metadata=bool(target.copies))
            with closing(encoder):
                for info in target.tracks:
                    encoder.write(np.zeros((round(_TRIAL_SECONDS * info.rate), info.channels), info.stored_dtype))
                    encoder.end_track()
        except ValueError, InputError, av.FFmpegError:
            return False
    return True

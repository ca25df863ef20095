"""Tags, covers and chapters as ffmpeg sees them, and an account of what a file holds."""

import base64
import struct
from collections import Counter
from contextlib import suppress
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from unhiss.audio.containers import is_cover, main_track, open_container, sound_tracks
from unhiss.audio.stale_tags import is_stale

# Tags about the old file, not about the recording. The muxer writes its own.
_TECHNICAL = {"encoder", "major_brand", "minor_version", "compatible_brands", "vendor_id"}
_TECHNICAL |= {"wmfsdkversion", "wmfsdkneeded", "isvbr", "deviceconformancetemplate"}
_TECHNICAL |= {"operational_pattern_ul", "uid", "generation_uid", "product_uid", "material_package_umid"}
_TECHNICAL |= {"product_version_num", "toolkit_version_num", "application_platform", "modification_date"}
_FRONT_COVER = 3


def still_true(tags: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if value and key.lower() not in _TECHNICAL and not is_stale(key)}


def file_tags(container: InputContainer) -> dict[str, str]:
    """Ogg keeps them on the sound's track."""
    tracks = sound_tracks(container) if container.format.name == "ogg" else []
    return still_true(container.metadata | (tracks[main_track(tracks)].metadata if tracks else {}))


def picture_comment(picture: bytes, mime: str) -> str:
    """A cover as Ogg holds it: FLAC's picture block, in base64."""
    header = struct.pack(f">II{len(mime)}s6I", _FRONT_COVER, len(mime), mime.encode(), 0, 0, 0, 0, 0, len(picture))
    return base64.b64encode(header + picture).decode()


def chapter_comments(container: InputContainer) -> dict[str, str]:
    comments = {}
    for number, chapter in enumerate(container.chapters()):
        minutes, ms = divmod(round(1000 * chapter["start"] * chapter["time_base"]), 60_000)
        comments[f"CHAPTER{number:03}"] = f"{minutes // 60:02}:{minutes % 60:02}:{ms / 1000:06.3f}"
        comments[f"CHAPTER{number:03}NAME"] = chapter.get("metadata", {}).get("title", "")
    return comments


def kind_of(stream: Stream) -> str | None:
    """In words. None for a track that only serves its container, and that a muxer makes by itself."""
    if is_cover(stream):
        return "cover art"
    if stream.type != "data":
        return f"{stream.type} track"
    if stream.name == "dvd_nav_packet" or (stream.name == "bin_data" and stream.container.chapters()):
        return None
    return "time code" if "timecode" in stream.metadata else "data track"


def inventory(path: Path) -> set[str]:
    """All that a file holds beside one sound track, in words."""
    with suppress(av.FFmpegError), open_container(path) as container:
        kinds = Counter(filter(None, map(kind_of, container.streams)))
        tracks = {kind if number == 1 else f"{kind} {number}" for kind in kinds for number in range(1, kinds[kind] + 1)}
        if any("timecode" in each.metadata for each in (container, *container.streams)):
            tracks.add("time code")
        # PyAV keeps bytes that are not UTF-8 as lone surrogates, which no database or terminal takes.
        names = {key.lower().encode(errors="replace").decode() for key in file_tags(container)} - {"timecode"}
        chapters = {"chapters"} if container.chapters() else set()
        return {f"tag {name}" for name in names} | tracks - {"audio track"} | chapters
    return set()

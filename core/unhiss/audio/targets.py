"""Choosing what to write: the input's own format wherever that can be written well."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from unhiss.audio.encodings import Encoding, encodings, is_lossy
from unhiss.audio.formats import FormatName
from unhiss.audio.info import MP4_FAMILY, AudioInfo, Target
from unhiss.audio.sndfile_decoder import SAMPLE_BYTES
from unhiss.base.errors import InputError, UsageError

_SNDFILE_CODECS = {*SAMPLE_BYTES, "IMA_ADPCM", "MS_ADPCM", "GSM610"}
_COARSE_CODECS = {
    "IMA_ADPCM",
    "MS_ADPCM",
    "GSM610",
    "ULAW",
    "ALAW",
    "gsm",
    "g722",
    "adpcm_g722",
    "pcm_mulaw",
    "pcm_alaw",
}
_FFMPEG_CODECS = {"aac", "mp3", "mp2", "opus", "vorbis", "flac", "alac", "wavpack", "ac3", "eac3"}
# Each container that we write, and what stands in there for a codec that has no good encoder.
_STAND_INS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("flac", "mp3", "adts", "wv", "ac3", "eac3", "wav", "g722"), ()),
    **dict.fromkeys((*MP4_FAMILY, "flv"), ("aac",)),
    **dict.fromkeys(("mov", "avi", "asf", "mxf", "nut"), ("pcm_le",)),
    **dict.fromkeys(("mpeg", "vob"), ("ac3",)),
    "matroska": ("flac", "pcm_le"),
    "caf": ("alac", "pcm_le"),
    "webm": ("opus",),
    "ogg": ("vorbis", "opus"),
    "mpegts": ("aac",),
    "m2ts": ("pcm_bluray", "ac3"),
}
# Containers that take nearly anything, the most widely played first.
_SUFFIXES = {"matroska": ".mkv", "mov": ".mov", "avi": ".avi"}


@dataclass(frozen=True)
class _Named:
    container: str
    codecs: tuple[str, ...]
    same_as: tuple[str, ...]
    """Containers that already are this format."""


_NAMED: dict[FormatName, _Named] = {
    "wav": _Named("wav", ("pcm_le",), ("WAV", "WAVEX", "RF64", "wav")),
    "aiff": _Named("aiff", ("pcm_be",), ("AIFF",)),
    "flac": _Named("flac", ("flac",), ("flac",)),
    "mp3": _Named("mp3", ("mp3",), ("mp3",)),
    "m4a": _Named("ipod", ("aac",), ("ipod", "mp4")),
    "aac": _Named("adts", ("aac",), ("adts",)),
    "opus": _Named("ogg", ("opus",), ("ogg",)),
    "ogg": _Named("ogg", ("vorbis", "opus"), ("ogg",)),
    "webm": _Named("webm", ("opus",), ("webm",)),
}
_OTHER_EXTENSIONS = {"aif": "aiff", "oga": "ogg", "m4b": "m4a"}
_HOLD_SEVERAL_TRACKS = ("m4a", "webm")


def named_format(path: PurePath) -> FormatName | None:
    extension = path.suffix.lower().removeprefix(".")
    return next((name for name in _NAMED if name == _OTHER_EXTENSIONS.get(extension, extension)), None)


def format_of_output(output: PurePath, source: PurePath, wanted: FormatName | None) -> FormatName | None:
    """The format that an output's name asks for. None stands for the input's own."""
    named = named_format(output)
    if wanted and named and wanted != named:
        raise UsageError(f"the format is {wanted}, but the output is called {output.name}")
    if wanted or not output.suffix or output.suffix.lower() == source.suffix.lower():
        return wanted
    if not named:
        raise UsageError(f"cannot write {output.suffix} files; choose the input's extension or {', '.join(_NAMED)}")
    return named


def choose_target(
    path: Path,
    tracks: Sequence[AudioInfo],
    wanted: FormatName | None = None,
    *,
    bit_rate: int | None = None,
    sound_only: bool = False,
    lossless: bool = False,
) -> Target:
    """For these sound tracks of the file. A format that holds only one gets the first.

    With `sound_only` the picture and the other tracks are left out. With `lossless`, no lossy codec is used unless
    that format or a bit rate is asked for.
    """
    if sound_only:
        tracks = [replace(each, has_video=False, tracks=len(tracks)) for each in _from_zero(tracks)]
    target = _Choice(path, tracks, bit_rate, sound_only, lossless and not (wanted or bit_rate)).best(wanted)
    if bit_rate and not any(is_lossy(each.codec) for each in target.tracks):
        unused = f"the bit rate was not used: {target.tracks[0].codec.lower()} has none to choose"
        return replace(target, notes=(*target.notes, unused))
    return target


def _from_zero(tracks: Sequence[AudioInfo]) -> list[AudioInfo]:
    earliest = min(each.start_seconds for each in tracks)
    return [replace(each, start_seconds=each.start_seconds - earliest) for each in tracks]


def _own_codec(source: AudioInfo) -> tuple[str, ...]:
    """Empty if we cannot encode it well."""
    is_telephone = source.container == "g722"
    return (source.codec,) * (source.codec in _FFMPEG_CODECS or source.codec.startswith("pcm_") or is_telephone)


def _already_is(source: AudioInfo, wanted: FormatName) -> bool:
    if (wanted == "opus" and source.codec != "opus") or (wanted == "m4a" and source.has_video):
        return False
    return source.container in _NAMED[wanted].same_as


@dataclass(frozen=True)
class _Choice:
    path: Path
    tracks: Sequence[AudioInfo]
    bit_rate: int | None
    sound_only: bool
    lossless: bool

    def _refuses(self, codec: str) -> bool:
        return self.lossless and (is_lossy(codec) or codec in _COARSE_CODECS)

    def _fault(self, source: AudioInfo, container: str) -> str:
        return f"{source.codec} in {container} " + (
            "is lossy" if self._refuses(source.codec) else "cannot be written well"
        )

    def best(self, wanted: FormatName | None) -> Target:
        main = self.tracks[0]
        is_alone = main.tracks == 1 and not main.has_video
        if wanted is None or _already_is(main, wanted):
            own = self._alone_as_it_is() if is_alone else self._with_the_rest(main.container)
            if own:
                return own
        if wanted:
            if converted := self._converted(wanted):
                return converted
            raise InputError(f"{wanted} cannot hold these {main.channels} channels; choose opus or wav")
        if not is_alone:
            return self._in_another_container()
        name: FormatName = "flac" if main.channels <= 8 else "wav"
        lossless = self.best(name)
        note = f"{self._fault(main, main.container)}, so the result is {name.upper()}"
        return replace(lossless, notes=(note, *lossless.notes))

    def _alone_as_it_is(self) -> Target | None:
        (source,) = self.tracks
        if self._refuses(source.codec):
            return None
        if source.container.isupper():
            return Target((source,)) if source.codec in _SNDFILE_CODECS else None
        # Two that only libsndfile writes.
        if source.container == "gsm":
            return Target((replace(source, container="RAW", codec="GSM610"),))
        if source.container == "flac" and source.bits == 8:
            return Target((replace(source, container="FLAC", codec="PCM_S8"),))
        if source.container not in _STAND_INS:
            return None
        if source.container == "ogg":  # A capture of a stream starts at the station's time.
            source = replace(source, start_seconds=0)
        # Sound alone is better off as FLAC than in a second lossy codec, or in a container made for pictures.
        return _gathered([self._kept_or_replaced(source, source.container, stand_ins=source.container == "caf")])

    def _converted(self, wanted: FormatName) -> Target | None:
        named = _NAMED[wanted]
        sources = _from_zero(self.tracks if wanted in _HOLD_SEVERAL_TRACKS else self.tracks[:1])
        found = [self._encoding(each, named.container, named.codecs) for each in sources]
        if not (target := _gathered(found)):
            return None
        if wanted == "ogg" and target.tracks[0].codec == "opus":
            note = "Vorbis would give these channels other roles, so the result is Opus"
            target = replace(target, notes=(note, *target.notes))
        return replace(target, suffix=f".{wanted}")

    def _in_another_container(self) -> Target:
        main = self.tracks[0]
        is_for_editing = main.container in (*MP4_FAMILY, "mxf", "dv")
        for container in dict.fromkeys(["mov"] * is_for_editing + list(_SUFFIXES)):
            if container != main.container and (target := self._with_the_rest(container)):
                suffix = ".mka" if container == "matroska" and not main.has_video else _SUFFIXES[container]
                note = f"these tracks cannot be written in {main.container}, so the result is a {suffix} file"
                return replace(target, suffix=suffix, notes=(note, *target.notes))
        raise InputError("the picture cannot be copied; ask for an audio format to get the sound")

    def _with_the_rest(self, container: str) -> Target | None:
        """Beside the picture, which must fit, and as many of the other tracks as do."""
        from unhiss.audio.muxer import other_tracks  # WAV users need not wait for PyAV to load.

        if container not in _STAND_INS:
            return None
        cleaned = [each.track for each in self.tracks]
        pictures, extras = ([], []) if self.sound_only else other_tracks(self.path, cleaned)
        copies = frozenset(pictures)
        if not (target := _gathered([self._kept_or_replaced(each, container, copies) for each in self.tracks])):
            return None
        if not extras or self._fits(target.tracks, copies.union(extras)):
            return replace(target, copies=copies.union(extras))
        for extra in extras:
            copies |= {extra} if self._fits(target.tracks, copies | {extra}) else set()
        return replace(target, copies=copies)

    def _kept_or_replaced(
        self, source: AudioInfo, container: str, copies: frozenset[int] = frozenset(), *, stand_ins: bool = True
    ) -> Encoding | None:
        found = self._encoding(source, container, _own_codec(source) + _STAND_INS[container] * stand_ins, copies)
        if not found or found.info.codec == source.codec:
            return found
        note = f"{self._fault(source, container)}, so the sound is {found.info.codec}"
        return Encoding(found.info, (note, *found.notes))

    def _encoding(
        self, source: AudioInfo, container: str, codecs: Iterable[str], copies: frozenset[int] = frozenset()
    ) -> Encoding | None:
        usable = (codec for codec in codecs if not self._refuses(codec))
        choices = (each for codec in usable for each in encodings(source, container, codec, self.bit_rate))
        return next((each for each in choices if _is_plain(each.info, copies) or self._fits([each.info], copies)), None)

    def _fits(self, tracks: Sequence[AudioInfo], copies: frozenset[int]) -> bool:
        from unhiss.audio.ffmpeg_encoder import can_write

        return can_write(Target(tuple(tracks), copies=copies), self.path)


def _is_plain(info: AudioInfo, copies: frozenset[int]) -> bool:
    """So common that it needs no trial."""
    codec = "pcm_" + info.codec[-2:] if info.codec.startswith(("pcm_s", "pcm_f")) else info.codec
    is_named = any(info.container == each.container and codec in each.codecs for each in _NAMED.values())
    return is_named and info.channels <= 2 and not copies


def _gathered(found: Sequence[Encoding | None]) -> Target | None:
    known = [each for each in found if each]
    notes = dict.fromkeys(note for each in known for note in each.notes)
    return Target(tuple(each.info for each in known), notes=tuple(notes)) if len(known) == len(found) else None

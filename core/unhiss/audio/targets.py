"""Choosing what to write: the input's own format wherever that can be written well."""

from dataclasses import dataclass, replace
from pathlib import PurePath

from unhiss.audio.formats import FormatName
from unhiss.audio.info import AudioInfo
from unhiss.audio.sndfile_decoder import SAMPLE_BYTES
from unhiss.base.errors import InputError, UsageError

_SNDFILE_CODECS = {*SAMPLE_BYTES, "IMA_ADPCM", "MS_ADPCM", "GSM610"}
_FFMPEG_CODECS = {"aac", "mp3", "mp2", "opus", "vorbis", "flac", "alac", "wavpack", "ac3", "eac3"}
_FFMPEG_CONTAINERS = {"flac", "mp3", "adts", "ogg", "webm", "matroska", "wv", "ac3", "eac3", "wav", "caf"}
_FFMPEG_CONTAINERS |= {"mp4", "ipod", "mov", "3gp", "3g2", "avi", "flv", "mpeg", "mpegts"}
_MP3_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_RATES = {
    "mp3": _MP3_RATES,
    "aac": (*_MP3_RATES, 64_000, 88_200, 96_000),
    "opus": (8_000, 12_000, 16_000, 24_000, 48_000),
}
# Bits a sample: what a new encoding gets, and the least that a second one needs to add no audible loss.
_USUAL_BITS = {"mp3": 2.4, "aac": 2.0, "opus": 1.5, "vorbis": 2.0}
_FEWEST_BITS = {"mp3": 1.0, "aac": 1.0, "opus": 0.6, "vorbis": 1.0}


@dataclass(frozen=True)
class _Named:
    container: str
    codec: str
    same_as: tuple[str, ...]
    """Containers that already are this format."""


_NAMED: dict[FormatName, _Named] = {
    "wav": _Named("wav", "pcm_le", ("WAV", "WAVEX", "RF64", "wav")),
    "aiff": _Named("aiff", "pcm_be", ("AIFF",)),
    "flac": _Named("flac", "flac", ("flac",)),
    "mp3": _Named("mp3", "mp3", ("mp3",)),
    "m4a": _Named("ipod", "aac", ("ipod", "mp4")),
    "aac": _Named("adts", "aac", ("adts",)),
    "opus": _Named("ogg", "opus", ("ogg",)),
    "ogg": _Named("ogg", "vorbis", ("ogg",)),
    "webm": _Named("webm", "opus", ("webm",)),
}
_OTHER_EXTENSIONS = {"aif": "aiff", "oga": "ogg", "m4b": "m4a"}


@dataclass(frozen=True)
class Target:
    info: AudioInfo
    suffix: str | None = None
    """The extension of the new format; None while the format is the input's own."""
    notes: tuple[str, ...] = ()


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


def choose_target(source: AudioInfo, wanted: FormatName | None = None, *, excerpt: bool = False) -> Target:
    """An excerpt is sound alone, since a picture cannot be cut without encoding it again."""
    source = replace(source, has_video=False) if excerpt else source
    if _can_rewrite(source) and (wanted is None or _already_is(source, wanted)):
        if source.container == "flac" and source.bits == 8:  # A depth that only libsndfile writes.
            return Target(replace(source, container="FLAC", codec="PCM_S8"))
        if source.codec in ("flac", "alac") and source.bits not in (16, 24, 32):
            return Target(source, notes=(f"the {source.bits}-bit samples are stored in the next larger size",))
        return Target(_with_bit_rate(source))
    if wanted:
        return _converted(source, wanted)
    target = _converted(source, "flac")
    note = f"{source.codec} in {source.container} cannot be written well, so the result is FLAC"
    if source.has_video and source.container in ("asf", "avi"):  # Their pictures may fit no other container.
        as_pcm = replace(source, codec="pcm_s16le", bits=16)
        return Target(as_pcm, notes=(f"{source.codec} cannot be written well, so the sound is PCM",))
    if source.has_video:
        return Target(replace(target.info, container="matroska", has_video=True), ".mkv", (f"{note} in Matroska",))
    return replace(target, notes=(note, *target.notes))


def _can_rewrite(source: AudioInfo) -> bool:
    if source.container.isupper():
        return source.codec in _SNDFILE_CODECS
    known = source.codec in _FFMPEG_CODECS or source.codec.startswith("pcm_")
    return known and source.container in _FFMPEG_CONTAINERS and source.rate in _RATES.get(source.codec, [source.rate])


def _already_is(source: AudioInfo, wanted: FormatName) -> bool:
    if (wanted == "opus" and source.codec != "opus") or (wanted == "m4a" and source.has_video):
        return False
    return source.container in _NAMED[wanted].same_as


def _converted(source: AudioInfo, wanted: FormatName) -> Target:
    container, codec, notes = _NAMED[wanted].container, _NAMED[wanted].codec, []
    is_float = source.codec in ("FLOAT", "DOUBLE") or source.codec.startswith("pcm_f")
    depth = source.bits or (32 if is_float else 16)
    bits: int | None = 16 if depth <= 16 else 24 if depth <= 24 or codec == "flac" else 32
    if codec in _USUAL_BITS:
        bits = None
    elif is_float and wanted == "wav":
        codec, bits = "pcm_f32le", None
    elif codec != "flac":
        codec = f"pcm_s{bits}{codec[-2:]}"
    if bits and bits < depth:
        notes.append(f"the samples were reduced to {bits} bits for {wanted}")
    if codec == "mp3" and source.channels > 2:
        raise InputError(f"MP3 holds two channels at most, and the recording has {source.channels}")
    rates = _RATES.get(codec, (source.rate,))
    rate = next((rate for rate in rates if rate >= source.rate), rates[-1])
    if rate != source.rate:
        notes.append(f"{wanted} does not allow {source.rate} Hz, so the result has {rate} Hz")
    info = AudioInfo(container, codec, rate, source.channels, None, bits=bits)
    return Target(_with_bit_rate(info), f".{wanted}", tuple(notes))


def _with_bit_rate(info: AudioInfo) -> AudioInfo:
    if info.codec not in _USUAL_BITS:
        return info
    samples = min(info.rate, 48_000) * info.channels
    wanted = info.bit_rate or _USUAL_BITS[info.codec] * max(samples, 16_000)
    most = 256_000 * info.channels if info.codec == "opus" else 6 * info.rate * info.channels
    return replace(info, bit_rate=int(min(max(wanted, _FEWEST_BITS[info.codec] * samples), most)))

"""How one sound track is stored in a given codec: its rate, depth, speakers and bit rate."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from unhiss.audio.info import AudioInfo
from unhiss.audio.speakers import Speakers, with_surrounds_at_the_back

_MP3_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_RATES = {
    "mp3": _MP3_RATES,
    "mp2": _MP3_RATES[3:],
    "aac": (*_MP3_RATES, 64_000, 88_200, 96_000),
    "opus": (8_000, 12_000, 16_000, 24_000, 48_000),
    "ac3": _MP3_RATES[6:],
    "eac3": _MP3_RATES[6:],
}
# Bits a sample: what a new encoding gets, and the least that a second one needs to add no audible loss.
_USUAL_BITS = {"mp3": 2.4, "aac": 2.0, "opus": 1.5, "vorbis": 2.0, "mp2": 2.6, "ac3": 2.0, "eac3": 2.0}
_FEWEST_BITS = {"mp3": 1.0, "aac": 1.0, "opus": 0.6, "vorbis": 1.0, "mp2": 1.0, "ac3": 1.0, "eac3": 0.6}
# In kbit/s. MPEG audio has other steps at 24 kHz or less.
_LOW_STEPS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_HIGH_STEPS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 448, 512, 576, 640)
_MOST_CHANNELS = {"mp3": 2, "mp2": 2, "ac3": 6, "eac3": 6, "flac": 8, "alac": 8, "aac": 8}
_PLAIN = {1: ("FC",), 2: ("FL", "FR")}
# For a codec that must name every channel, these treat each alike. An LFE would keep only its bass.
_WITHOUT_LFE = {
    3: "FL FR FC",
    4: "FL FR FC BC",
    5: "FL FR FC BL BR",
    6: "FL FR FC BL BR BC",
    7: "FL FR FC BL BR SL SR",
    8: "FL FR FC BL BR BC SL SR",
}
# Vorbis has no choice: each count up to eight stands for one layout.
_VORBIS_LAYOUTS = {3: "FL FR FC", 4: "FL FR BL BR", 5: "FL FR FC BL BR", 6: "FL FR FC LFE BL BR"}
_VORBIS_LAYOUTS |= {7: "FL FR FC LFE BC SL SR", 8: "FL FR FC LFE BL BR SL SR"}


class Encoding(NamedTuple):
    info: AudioInfo
    notes: tuple[str, ...]


def is_lossy(codec: str) -> bool:
    return codec in _USUAL_BITS


def encodings(source: AudioInfo, container: str, codec: str, bit_rate: int | None) -> Iterator[Encoding]:
    """The ways to store `source` so, best first. "pcm_le" and "pcm_be" stand for PCM of the source's depth."""
    if source.channels > _MOST_CHANNELS.get(codec, source.channels):
        return
    info, notes = replace(source, container=container, length=None, endian="FILE"), []
    if codec != source.codec:
        is_float = source.codec in ("FLOAT", "DOUBLE") or source.codec.startswith("pcm_f")
        depth = source.bits or (32 if is_float else 16)
        bits: int | None = 16 if depth <= 16 else 32 if depth > 24 and codec in ("pcm_le", "pcm_be") else 24
        if is_lossy(codec):
            bits = None
        elif is_float and container == "wav":
            codec, bits = "pcm_f32le", None
        elif codec in ("pcm_le", "pcm_be"):
            codec = f"pcm_s{bits}{codec[-2:]}"
        if bits and bits < depth:
            notes.append(f"the samples were reduced to {bits} bits for {container}")
        info = replace(info, codec=codec, bits=bits, bit_rate=None)
    elif codec in ("flac", "alac") and source.bits not in (16, 24, 32):
        notes.append(f"the {source.bits}-bit samples are stored in the next larger size")

    rates = _RATES.get(codec, (source.rate,))
    info = replace(info, rate=next((rate for rate in rates if rate >= source.rate), rates[-1]))
    if info.rate != source.rate:
        notes.append(f"{codec} does not allow {source.rate} Hz, so the result has {info.rate} Hz")
    if is_lossy(codec):
        info = replace(info, bit_rate=_bit_rate(info, bit_rate))
        if bit_rate and info.bit_rate != bit_rate:
            nearest = (info.bit_rate or 0) / 1000
            notes.append(f"{codec} does not allow {bit_rate / 1000:g} kbit/s here, so the result has {nearest:g}")
    for speakers, note in _speaker_choices(info):
        yield Encoding(replace(info, speakers=speakers), (*notes, *note))


def _speaker_choices(info: AudioInfo) -> Iterator[tuple[Speakers, tuple[str, ...]]]:
    if info.channels <= 2:
        if info.speakers and info.codec.startswith("pcm") and info.container == "mov":
            yield info.speakers, ()  # An editor's master has a track for each speaker.
        yield _PLAIN[info.channels], ()
        return
    stated, at_the_back = info.speakers, with_surrounds_at_the_back(info.speakers)
    if info.codec == "vorbis":
        fixed = set(_VORBIS_LAYOUTS.get(info.channels, "").split())
        yield from [(each, ()) for each in (stated, at_the_back) if set(each) == fixed or not (each or "LFE" in fixed)]
        return
    if stated:
        # AAC calls a single surround pair the back one, whatever it is told.
        choices = [at_the_back] if info.codec == "aac" else [stated, at_the_back]
        yield from ((each, ()) for each in dict.fromkeys(choices))
    note = (f"{info.codec} in {info.container} cannot name the speakers {', '.join(stated)}",) if stated else ()
    if info.codec in ("aac", "alac", "ac3", "eac3") and info.channels in _WITHOUT_LFE:
        yield tuple(_WITHOUT_LFE[info.channels].split()), note
    else:
        yield (), note


def _bit_rate(info: AudioInfo, asked: int | None) -> int:
    codec, samples = info.codec, min(info.rate, 48_000) * info.channels
    usual = info.bit_rate or _USUAL_BITS[codec] * max(samples, 16_000)
    wanted = asked or max(usual, _FEWEST_BITS[codec] * samples)
    if codec in ("mp3", "mp2", "ac3"):
        most = {"mp3": 320, "mp2": 192 * info.channels, "ac3": 640}[codec]
        most = min(most, 64) if info.rate < 16_000 else most
        steps = [step for step in (_HIGH_STEPS if info.rate > 24_000 else _LOW_STEPS) if step <= most]
        steps = [step for step in steps if codec != "mp2" or step != 40]
        return 1000 * min(steps, key=lambda step: abs(1000 * step - wanted))
    most = 256_000 * info.channels if codec == "opus" else 6 * info.rate * info.channels
    return int(min(max(wanted, 6_000 * info.channels), most))

"""What a recording holds, measured without changing it."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from unhiss.audio.bandwidth import Bandwidth
from unhiss.audio.formats import RawFormat
from unhiss.audio.info import AudioInfo
from unhiss.audio.loudness import Meter
from unhiss.audio.reader import AudioReader, open_audio
from unhiss.audio.speakers import loudness_weights
from unhiss.base.arrays import Floats, Samples
from unhiss.base.errors import naming
from unhiss.base.progress import Progress, ignore
from unhiss.base.settings import DEFAULT_LIMITS, Limits
from unhiss.pipeline.detection.clipping import find_clipped
from unhiss.pipeline.detection.frames import STEP_SECONDS
from unhiss.pipeline.detection.whole import Steps, hear_windows
from unhiss.pipeline.noise_floor import NoiseFloor
from unhiss.pipeline.options import EnhanceOptions
from unhiss.pipeline.report import Inspection
from unhiss.pipeline.stages.dehum import find_mains
from unhiss.pipeline.track import expected_length

_LEAST_SPEECH_SECONDS = 0.3
_CLEAR_DB = -3  # Reverberation is judged where speech is most of the sound.
_HUM_SHARE = 0.25  # Of the time.


class SpeechAndNoise:
    """Sums over the steps and channels of a recording."""

    def __init__(self) -> None:
        self.steps = self.speech_steps = self.kept_steps = 0
        self._speech = self._noise = self._room = self._room_weight = 0.0

    def add(self, steps: Steps) -> None:
        heard, power = steps.heard, steps.power * ~steps.kept
        speaking = (heard.talk > 0.5) & ~steps.kept
        self.steps += len(power)
        self.speech_steps += int(speaking.any(1).sum())
        self.kept_steps += int(steps.kept.any(1).sum())
        speech, noise = 10 ** (heard.speech_db / 10), 10 ** (heard.noise_db / 10)
        self._speech += float((power * speech / (speech + noise)).sum())
        self._noise += float((power * noise / (speech + noise)).sum())
        clear = speaking * heard.speech * np.where(heard.speech_db > _CLEAR_DB, 1, 0.01)
        self._room += float((clear * heard.room_db).sum())
        self._room_weight += float(clear.sum())

    @property
    def _has_speech(self) -> bool:
        return self.speech_steps * STEP_SECONDS >= _LEAST_SPEECH_SECONDS and self._noise > 0

    @property
    def snr_db(self) -> float | None:
        return round(10 * float(np.log10(self._speech / self._noise)), 1) if self._has_speech else None

    @property
    def reverberation_db(self) -> float | None:
        return round(self._room / self._room_weight, 1) if self._has_speech else None


def speech_and_noise(blocks: Iterable[Samples], rate: int, channels: int) -> SpeechAndNoise:
    sums = SpeechAndNoise()
    for _, steps in hear_windows(blocks, rate, channels, "auto"):
        sums.add(steps)
    return sums


def snr_of(reader: AudioReader, progress: Progress) -> float | None:
    info = reader.info
    return speech_and_noise(_reported(reader, progress), info.rate, info.channels).snr_db


def _reported(reader: AudioReader, progress: Progress) -> Iterator[Samples]:
    done, expected = 0, expected_length(reader.info, None)
    for block in reader.blocks():
        done += len(block)
        progress(min(1, done / expected))
        yield block


def speech_chances(blocks: Iterable[Samples], rate: int) -> Floats:
    """The probability of speech in each STEP_SECONDS of one channel."""
    return np.concatenate([steps.heard.speech[:, 0] for _, steps in hear_windows(blocks, rate, 1, "auto")])


def _survey(blocks: Iterable[Samples], info: AudioInfo) -> Inspection:
    rate, sums, floor, band = info.rate, SpeechAndNoise(), NoiseFloor(info.rate), Bandwidth(info.rate)
    meter = Meter(rate, loudness_weights(info.speakers, info.channels))
    peak, clipped, hums = 0.0, 0, list[tuple[int, float]]()
    for samples, steps in hear_windows(blocks, rate, info.channels, "auto"):
        channels = [np.ascontiguousarray(each) for each in samples.T]
        lost = (find_clipped(each, rate, floor.length) for each in channels)
        clipped += sum(int(each.sum()) for each in lost if each is not None)
        found = (find_mains(each, rate) for each in channels)
        hums += [(len(samples), each.hz) for each in found if each and not each.may_be_voice][:1]
        peak = max(peak, float(samples.max()), -float(samples.min()))
        sums.add(steps)
        for measure in (floor, band, meter):
            measure.add(samples)
    lufs, hums_enough = meter.lufs(), sum(length for length, _ in hums) >= _HUM_SHARE * floor.length
    return Inspection(
        container=info.container.lower(),
        codec=info.codec.lower(),
        rate=rate,
        channels=info.channels,
        seconds=floor.length / rate,
        snr_db=sums.snr_db,
        speech_share=round(sums.speech_steps / sums.steps, 3),
        music_share=round(sums.kept_steps / sums.steps, 3),
        noise_db=floor.level_db(),
        lufs=lufs and round(lufs, 1),
        peak_db=round(20 * float(np.log10(peak)), 1) if peak else None,
        bandwidth_hz=band.hz(),
        reverberation_db=sums.reverberation_db,
        clipping_share=float(f"{clipped / (floor.length * info.channels):.3g}"),
        hum_hz=round(sorted(hz for _, hz in hums)[len(hums) // 2], 1) if hums_enough else None,
    )


def inspect_file(
    source: Path, *, raw: RawFormat | None = None, limits: Limits = DEFAULT_LIMITS, progress: Progress = ignore
) -> Inspection:
    """`inspect` for callers that name the file in its errors themselves."""
    with open_audio(source, raw=raw, limits=limits) as reader:
        return _survey(_reported(reader, progress), reader.info).model_copy(update={"notes": reader.notes})


def inspect(
    source: str | PathLike[str],
    *,
    raw: RawFormat | str | None = None,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress = ignore,
) -> Inspection:
    """Measure a file's noise, speech, loudness, bandwidth, reverberation, clipping and hum."""
    with naming(source):
        return inspect_file(
            Path(source), raw=EnhanceOptions.model_validate({"raw": raw}).raw, limits=limits, progress=progress
        )

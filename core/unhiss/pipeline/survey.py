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
from unhiss.pipeline.detection.whole import hear_windows
from unhiss.pipeline.noise_floor import NoiseFloor
from unhiss.pipeline.options import EnhanceOptions
from unhiss.pipeline.report import Inspection
from unhiss.pipeline.snr import SpeechAndNoise
from unhiss.pipeline.track import expected_length

_HUM_SHARE = 0.25  # Of the time.


def speech_and_noise(blocks: Iterable[Samples], rate: int, channels: int) -> SpeechAndNoise:
    sums = SpeechAndNoise(rate)
    for samples, steps in hear_windows(blocks, rate, channels, "auto"):
        sums.add(samples, steps)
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
    """The probability of speech in each 64 ms of one channel."""
    return np.concatenate([steps.heard.speech[:, 0] for _, steps in hear_windows(blocks, rate, 1, "auto")])


def _survey(blocks: Iterable[Samples], info: AudioInfo) -> Inspection:
    rate, sums, floor, band = info.rate, SpeechAndNoise(info.rate), NoiseFloor(info.rate), Bandwidth(info.rate)
    meter = Meter(rate, loudness_weights(info.speakers, info.channels))
    peak, clipped = 0.0, 0
    for samples, steps in hear_windows(blocks, rate, info.channels, "auto"):
        channels = [np.ascontiguousarray(each) for each in samples.T]
        lost = (find_clipped(each, rate, floor.length) for each in channels)
        clipped += sum(int(each.sum()) for each in lost if each is not None)
        peak = max(peak, float(samples.max()), -float(samples.min()))
        sums.add(samples, steps)
        for measure in (floor, band, meter):
            measure.add(samples)
    lufs, hums_enough = meter.lufs(), sum(steps for _, steps in sums.hums) >= _HUM_SHARE * sums.steps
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
        hum_hz=round(max(sums.hums, key=lambda each: each[1])[0], 1) if hums_enough else None,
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

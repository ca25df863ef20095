"""What calls and files do to a recording."""

import io

import av
import numpy as np
import soxr
from numpy.random import Generator
from scipy.signal import correlate

from unhiss.base.arrays import Floats
from unhiss.training.scenes.amr import MODES, through_amr
from unhiss.training.scenes.effects import log_uniform

_MU = 255
_AMR_SHARE = 0.45
_LONGEST_DELAY = 1_200  # Samples.
_OPUS_KBITS = {8_000: (6, 13), 16_000: (10, 32), 48_000: (20, 64)}
_MP3_KBITS = {8_000: (16, 24), 16_000: (24, 32, 48), 48_000: (48, 64, 96)}


def _mu_law(signal: Floats) -> Floats:
    steps = np.round(127 * np.log1p(_MU * np.abs(signal)) / np.float32(np.log1p(_MU)))
    expanded: Floats = np.sign(signal) * np.expm1(steps * np.float32(np.log1p(_MU) / 127)) / _MU
    return expanded


def _through(signal: Floats, rate: int, muxer: str, codec: str, kbits: float, options: dict[str, str]) -> Floats:
    file, frame = io.BytesIO(), av.AudioFrame.from_ndarray(np.asarray(signal[None], np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts = rate, 0
    with av.open(file, "w", muxer) as container:
        stream = container.add_stream(codec, rate, options, layout="mono", bit_rate=round(1000 * kbits))
        assert isinstance(stream, av.AudioStream)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(file.getvalue()), "r", muxer) as container:
        frames = list(container.decode(audio=0))
    decoded = _at_rate(np.concatenate([each.to_ndarray()[0] for each in frames]), frames[0].sample_rate, rate)
    # How much of a codec's delay is taken off depends on the version of PyAV.
    delay = correlate(decoded, signal)[len(signal) - 1 :][:_LONGEST_DELAY].argmax()
    return decoded[delay:]


def _at_rate(signal: Floats, rate: int, new_rate: int) -> Floats:
    return signal if rate == new_rate else soxr.resample(signal, rate, new_rate)


def coded(signal: Floats, rate: int, top_hz: float, rng: Generator, *, amr: bool = False) -> Floats:
    """Encoded and decoded, with no delay. Without `amr`, a call is in mu-law, Opus or MP3."""
    codec_rate = 8_000 if top_hz <= 4_000 else 16_000 if top_hz <= 8_000 else 48_000
    scale = np.float32(log_uniform(rng, 0.1, 0.9) / (np.abs(signal).max() + 1e-9))
    sent, choice = _at_rate(signal * scale, rate, codec_rate), rng.random()
    if codec_rate == 8_000 and amr and rng.random() < _AMR_SHARE:
        received = through_amr(sent, int(rng.integers(MODES)))
    elif codec_rate == 8_000 and choice < 0.45:
        received = _mu_law(sent)
    elif choice < 0.7:
        options = {"application": "voip", "compression_level": "2"}
        received = _through(sent, codec_rate, "ogg", "libopus", rng.uniform(*_OPUS_KBITS[codec_rate]), options)
    else:
        kbits = int(rng.choice(_MP3_KBITS[codec_rate]))
        received = _through(sent, codec_rate, "mp3", "libmp3lame", kbits, {"compression_level": "7"})
    result = _at_rate(received, codec_rate, rate)[: len(signal)] / scale
    return np.pad(result, (0, len(signal) - len(result)))

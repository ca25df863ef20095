"""Audio for tests: the examples, and files made from them."""

import io
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

from tests.support.processes import program

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@cache
def _example(name, rate):
    samples = soxr.resample(soundfile.read(EXAMPLES / name, dtype="float32")[0], 16_000, rate)
    samples.flags.writeable = False
    return samples


def speech(rate=16_000, seconds=None, name="clean.flac"):
    return _looped(_example(name, rate), rate, seconds)


def noisy(rate=16_000, seconds=None):
    return _looped(_example("noisy.flac", rate), rate, seconds)


def _looped(samples, rate, seconds):
    return samples.copy() if seconds is None else np.resize(samples, round(seconds * rate))


def hiss(length, level=0.01, seed=0):
    return (level * np.random.default_rng(seed).standard_normal(length)).astype(np.float32)


def decibels(signal):
    return 10 * np.log10(np.mean(np.square(signal, dtype=np.float64)) + 1e-40)


def snr(reference, estimate):
    return decibels(reference) - decibels(reference - estimate)


def write(path, samples, rate=16_000, subtype=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype, **options)
    return path


def ffmpeg(*arguments):
    """The program, which shares no build with the PyAV under test. Returns its standard output."""
    command = [program("ffmpeg"), "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL).stdout


def wav_bytes(samples, rate=16_000, subtype=None):
    soundfile.write(buffer := io.BytesIO(), samples, rate, subtype, format="WAV")
    return buffer.getvalue()

"""Files as the ffmpeg program sees them. It shares no build with the PyAV under test."""

import json
import re
import subprocess
from dataclasses import dataclass

import numpy as np
from scipy.signal import correlate

from tests.support.processes import program
from tests.support.signals import ffmpeg


def ffprobe(path, *arguments):
    command = [program("ffprobe"), "-v", "error", "-of", "json", *arguments, path]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout.decode(errors="replace"))


def streams(path):
    return ffprobe(path, "-show_streams")["streams"]


def chirp(rate):
    """20 ms that any codec keeps, and that match nothing but themselves."""
    seconds = np.arange(rate // 50) / rate
    return 0.5 * np.hanning(len(seconds)) * np.sin(2 * np.pi * (400 + 60_000 * seconds) * seconds)


def marked(rate, seconds, *marks):
    """A chirp at each of these seconds."""
    signal = np.zeros(round(seconds * rate))
    for mark in marks:
        signal[round(mark * rate) :][: rate // 50] += chirp(rate)
    return signal


@dataclass
class Played:
    """A sound track, and when each of its samples plays by the file's own timestamps."""

    samples: np.ndarray
    times: np.ndarray
    rate: int

    @classmethod
    def of(cls, path, track=0):
        command = [program("ffmpeg"), "-nostdin", "-nostats", "-copyts", "-i", path, "-map", f"0:a:{track}"]
        done = subprocess.run([*command, "-af", "ashowinfo", "-f", "f64le", "-"], capture_output=True, check=True)
        frames = re.findall(rb" pts:(-?\d+) .*? channels:(\d+) .*?rate:(\d+) nb_samples:(\d+)", done.stderr)
        channels, rate = int(frames[0][1]), int(frames[0][2])
        times = np.concatenate([(int(pts) + np.arange(int(count))) / rate for pts, _, _, count in frames])
        return cls(np.frombuffer(done.stdout).reshape(-1, channels), times, rate)

    @property
    def seconds(self):
        return len(self.samples) / self.rate

    def marks(self, count):
        likeness, places = correlate(self.samples[:, 0], chirp(self.rate), "valid"), []
        for _ in range(count):
            places.append(likeness.argmax())
            likeness[max(0, places[-1] - self.rate // 20) : places[-1] + self.rate // 20] = 0
        return self.times[sorted(places)]


def packet_digest(path, stream):
    """Of the stream's bytes, with no decoding."""
    return ffmpeg("-i", path, "-map", f"0:{stream}", "-c", "copy", "-f", "streamhash", "-").split(b",")[-1]


def ebur128(path):
    """Integrated loudness in LUFS and true peak in dBTP."""
    command = [program("ffmpeg"), "-nostdin", "-i", path, "-af", "ebur128=peak=true", "-f", "null", "-"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return float(re.findall(r"I: +(\S+) LUFS", log)[-1]), float(re.findall(r"Peak: +(\S+) dBFS", log)[-1])

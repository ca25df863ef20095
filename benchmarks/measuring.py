"""What the benchmarks share: audio to time, and timing whole processes."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import unhiss
from tests.support.signals import hiss


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    output: str
    remarks: str


@dataclass(frozen=True)
class Target:
    what: str
    value: float
    detail: str
    at_least: float = -math.inf
    at_most: float = math.inf

    def cells(self) -> tuple[str, ...]:
        if math.isinf(self.at_least) and math.isinf(self.at_most):
            return self.what, f"{self.value:.3g}", self.detail, "", ""
        bound = f"≥ {self.at_least:g}" if math.isinf(self.at_most) else f"≤ {self.at_most:g}"
        met = self.at_least <= self.value <= self.at_most
        return self.what, f"{self.value:.3g}", self.detail, bound, "yes" if met else "**no**"


@cache
def _joined(folder: Path, rate: int) -> np.ndarray:
    """Up to five minutes, with 15 s at most from each file."""
    parts: list[np.ndarray] = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        samples = unhiss.read_audio(path, rate=rate)[0][: 15 * rate, 0]
        parts.append((0.03 * samples / samples.std()).astype(np.float32))
        if sum(map(len, parts)) > 300 * rate:
            break
    return np.concatenate(parts)


def clean_speech(data: Path, seconds: float, rate: int) -> np.ndarray:
    return np.resize(_joined(data / "speech", rate), round(seconds * rate))


def noise(data: Path, seconds: float, rate: int) -> np.ndarray:
    """8 dB under the speech, with a little hiss, so that no band is empty."""
    recorded = _joined(data / "noise", rate)
    return np.resize(0.4 * recorded + hiss(len(recorded), 0.001), round(seconds * rate))


def noisy_speech(data: Path, seconds: float, rate: int) -> np.ndarray:
    return clean_speech(data, seconds, rate) + noise(data, seconds, rate)


def seconds_of(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def run(*command: object, cores: int | None = None) -> Cost:
    """From start to exit. With `cores`, the process is held to that many."""
    pinning = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))] if cores else []
    started = time.perf_counter()
    # GNU time, since a child's own peak would include the memory of this process at the fork.
    timed = ["/usr/bin/time", "-f", "%U %S %M", *pinning, *map(str, command)]
    done = subprocess.run(timed, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    return Cost(time.perf_counter() - started, user + system, kilobytes * 1024 / 1e6, done.stdout, done.stderr)


def report(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    report(*cells)
    print("|---" * len(cells) + "|")

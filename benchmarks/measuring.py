"""What the benchmarks share: audio to time, and timing whole processes."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import unhiss

UNHISS = [sys.executable, "-m", "unhiss_cli"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def noisy_speech(data: Path, seconds: float, rate: int) -> np.ndarray:
    """Up to five minutes from the folders speech/ and noise/, mixed at 8 dB and repeated."""

    def joined(folder: str) -> np.ndarray:
        parts: list[np.ndarray] = []
        for path in sorted(path for path in (data / folder).rglob("*") if path.is_file()):
            samples = unhiss.read_audio(path, rate=rate)[0][: 15 * rate, 0]
            parts.append(samples / samples.std())
            if sum(map(len, parts)) > min(seconds, 300) * rate:
                break
        return np.resize(np.concatenate(parts), round(seconds * rate))

    return (0.03 * (joined("speech") + 0.4 * joined("noise"))).astype(np.float32)


def run(*command: object, cores: int | None = None) -> Cost:
    """From start to exit. With `cores`, the process is held to that many."""
    pinning = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))] if cores else []
    started = time.perf_counter()
    # GNU time, since a child's own peak would include the memory of this process at the fork.
    timed = ["/usr/bin/time", "-f", "%U %S %M", *pinning, *map(str, command)]
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    return Cost(time.perf_counter() - started, user + system, kilobytes * 1024 / 1e6)


def report(what: str, value: str) -> None:
    print(f"| {what} | {value} |", flush=True)

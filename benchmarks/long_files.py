"""Time and memory on stereo M4A of 12 minutes and of 2 hours. Usage: python -m benchmarks.long_files DATA_FOLDER"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import noisy_speech, report, run
from tests.support.processes import UNHISS
from tests.support.signals import ffmpeg, hiss, write

LOOP_SECONDS, LOOPS = 120, (6, 60)


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, voice = Path(name), noisy_speech(data, LOOP_SECONDS, 48_000)
        stereo = np.c_[voice, 0.6 * voice] + hiss((len(voice), 2), 0.003)
        ffmpeg("-i", write(folder / "a.wav", stereo, 48_000), "-b:a", "128k", folder / "a.m4a")
        for loops in LOOPS:
            minutes = loops * LOOP_SECONDS / 60
            ffmpeg("-stream_loop", loops - 1, "-i", folder / "a.m4a", "-c", "copy", folder / "long.m4a")
            cost = run(*UNHISS, "enhance", folder / "long.m4a", "-o", folder / f"{loops}.m4a")
            report(f"{minutes:g} minutes of stereo M4A", f"{cost.seconds:.1f} s, {cost.peak_megabytes:.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

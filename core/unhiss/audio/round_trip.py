"""What a listener gets once a lossy codec has had the samples."""

import tempfile
from dataclasses import replace
from pathlib import Path

from unhiss.audio.info import AudioInfo, Target
from unhiss.audio.reader import read_audio
from unhiss.audio.writer import create_audio
from unhiss.base.arrays import Samples


def round_trip(samples: Samples, rate: int, written: AudioInfo) -> Samples:
    info = replace(written, container="matroska", start_seconds=0)  # It holds every codec, with no picture beside it.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trial")
        with create_audio(path, Target((info,)), path, keep_metadata=False) as writer, writer.track(rate) as write:
            write(samples)
        return read_audio(path, rate=rate)[0]

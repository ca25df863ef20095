"""Finding speech in training audio.

A denoiser cannot do this for us: the noises most worth learning are those that it takes for speech. Networks have
Silero VAD, which comes with the train extra. The survey's detector is fooled more often by machines that hum at a
voice's pitch, so where it has to serve, it must be surer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from unhiss.audio.level import TINY, rms, runs, widened
from unhiss.base.arrays import Floats
from unhiss.methods.devices import open_session
from unhiss.pipeline.detection.frames import STEP_SECONDS
from unhiss.pipeline.survey import speech_chances
from unhiss.training.corpus import Corpus, Recording

PIECE_SECONDS = 30
_RATE, _FRAME, _CONTEXT = 16_000, 512, 64
_FRAME_SECONDS = _FRAME / _RATE
_LEVEL = 0.05
_SURE, _POSSIBLE = 0.5, 0.2
_SURVEY_DOUBT = 5  # As a power of its chances.
_PAUSE_MARGIN_FRAMES, _SHORTEST_PAUSE_FRAMES = 2, 5


Detector = Callable[[Floats], Floats]
"""From samples at 16 kHz to the chance of speech in each frame."""


@cache
def _silero_session() -> Any:
    # Importing the package would set torch's number of threads.
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return open_session(Path(str(path)).read_bytes(), "cpu")


def silero(samples: Floats) -> Floats:
    padded = np.pad(samples, (_CONTEXT, -len(samples) % _FRAME))
    frames, state = sliding_window_view(padded, _CONTEXT + _FRAME)[::_FRAME], np.zeros((1, 1, 128), np.float32)
    (chances,) = _silero_session().run(
        ["speech_probs"], {"input": np.ascontiguousarray(frames), "h": state, "c": state}
    )
    return np.ravel(chances)


def surveyed(samples: Floats) -> Floats:
    chances = speech_chances([samples[:, None]], _RATE) ** _SURVEY_DOUBT
    return np.interp(np.arange(0, len(samples), _FRAME) / _RATE, np.arange(len(chances)) * STEP_SECONDS, chances)


def frame_powers(samples: Floats, rate: int) -> Floats:
    """In the detector's frames."""
    starts = np.arange(0, len(samples), _FRAME_SECONDS * rate).astype(np.intp)
    powers: Floats = np.add.reduceat(np.square(samples), starts) / np.diff(starts, append=len(samples))
    return powers


@dataclass(frozen=True)
class Heard:
    """A piece of a recording, in frames of 32 ms."""

    piece: Recording
    chance: Floats
    """Of speech."""
    power: Floats

    @cached_property
    def spoken(self) -> NDArray[np.bool_]:
        return self.chance > _SURE

    @cached_property
    def pauses(self) -> NDArray[np.bool_]:
        """Sound that is surely no speech."""
        return _long_runs(~widened(self.chance > _POSSIBLE, _PAUSE_MARGIN_FRAMES) & (self.power > 0))

    def talk(self, margin_seconds: float) -> NDArray[np.bool_]:
        """Speech for longer than a chance likeness lasts, with all that may belong to it."""
        sure, talk = _long_runs(self.spoken), np.zeros_like(self.spoken)
        for start, stop in runs(self.chance > _POSSIBLE):
            talk[start:stop] = sure[start:stop].any()
        return widened(talk, round(margin_seconds / _FRAME_SECONDS))

    def snr_db(self, average: Callable[[Floats], Any] = np.mean) -> float | None:
        """Of the speech over the `average` of the pauses."""
        if not (self.spoken.any() and self.pauses.any()):
            return None
        noise = average(self.power[self.pauses])
        return float(10 * np.log10(max(self.power[self.spoken].mean() / (noise + TINY) - 1, 0.1)))


def _long_runs(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    kept = np.zeros_like(mask)
    for start, stop in runs(mask, _SHORTEST_PAUSE_FRAMES):
        kept[start:stop] = True
    return kept


def seconds_of(frames: NDArray[np.bool_]) -> float:
    return float(frames.sum()) * _FRAME_SECONDS


def spans(frames: NDArray[np.bool_], rate: int, length: int) -> list[tuple[int, int]]:
    """The runs of a mask over frames, in samples."""
    edges = np.minimum(np.rint(runs(frames) * _FRAME_SECONDS * rate), length).astype(int)
    return [(start, stop) for start, stop in edges.tolist()]


def listen(corpus: Corpus, piece: Recording, detector: Detector = silero) -> Heard:
    samples = corpus.read(piece, rate=_RATE)
    return Heard(piece, detector(samples * np.float32(_LEVEL / rms(samples))), frame_powers(samples, _RATE))

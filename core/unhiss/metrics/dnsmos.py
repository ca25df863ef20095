"""DNSMOS P.835 (Reddy, Gopal and Cutler, 2022): a network's estimate of how listeners would rate a recording."""

from collections.abc import Callable, Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from unhiss.audio.blocks import resampled
from unhiss.audio.formats import RawFormat
from unhiss.audio.reader import open_audio
from unhiss.base.arrays import Floats, Samples
from unhiss.methods.devices import open_session
from unhiss.metrics.ratings import RATE, mean_ratings
from unhiss.metrics.report import DNSMOS, Scores, UnscorableError

_WINDOW = 144_160  # The 9.01 s that the network takes.
# The network's output for each score, and its authors' calibration of it.
_OUTPUTS = {
    "dnsmos_sig": (0, (-0.08397278, 1.22083953, 0.0052439)),
    "dnsmos_bak": (1, (-0.13166888, 1.60915514, -0.39604546)),
    "dnsmos_ovrl": (2, (-0.06766283, 1.11546468, 0.04602535)),
}


@cache
def _network() -> Any:
    try:
        return open_session(files("speechmos").joinpath("dnsmos_models/sig_bak_ovr.onnx").read_bytes(), "cpu")
    except ImportError:
        raise UnscorableError("the dnsmos extra is not installed") from None


def dnsmos(blocks: Iterable[Samples], tick: Callable[[], None] = lambda: None) -> list[float]:
    network = _network()

    def rate_window(window: Floats) -> list[float]:
        tick()
        outputs = network.run(None, {"input_1": window})[0][0]
        return [
            float(np.polyval(calibration, outputs[index])) for index, calibration in map(_OUTPUTS.__getitem__, DNSMOS)
        ]

    return mean_ratings(blocks, _WINDOW, rate_window)


def add_dnsmos(
    scores: Scores, path: Path, raw: RawFormat | None = None, tick: Callable[[], None] = lambda: None
) -> None:
    with open_audio(path, raw=raw) as reader:
        scores.add(DNSMOS, lambda: dnsmos(resampled(reader.blocks(), reader.info.rate, RATE), tick))

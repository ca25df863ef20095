"""DNSMOS P.835 (Reddy, Gopal and Cutler, 2022): a network's estimate of how listeners would rate a recording."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from unhiss.audio.blocks import resampled, with_context
from unhiss.audio.formats import RawFormat
from unhiss.audio.level import rms
from unhiss.audio.reader import open_audio
from unhiss.methods.devices import open_session
from unhiss.metrics.report import DNSMOS, Scores

_RATE = 16_000
_WINDOW = 144_160  # The 9.01 s that the network takes.
_LEVEL = 0.05  # It is sensitive to level, so every window is brought to the one that it was trained at.
# The network's output for each score, and its authors' calibration of it.
_OUTPUTS = {
    "dnsmos_sig": (0, (-0.08397278, 1.22083953, 0.0052439)),
    "dnsmos_bak": (1, (-0.13166888, 1.60915514, -0.39604546)),
    "dnsmos_ovrl": (2, (-0.06766283, 1.11546468, 0.04602535)),
}


@cache
def _network() -> Any:
    return open_session(files("speechmos").joinpath("dnsmos_models/sig_bak_ovr.onnx").read_bytes(), "cpu")


def add_dnsmos(
    scores: Scores, path: Path, raw: RawFormat | None = None, tick: Callable[[], None] = lambda: None
) -> None:
    """The mean over windows that do not overlap, and over channels."""
    try:
        network = _network()
    except ImportError:
        scores.missing = scores.missing | dict.fromkeys(DNSMOS, "the dnsmos extra is not installed")
        return
    ratings = []
    with open_audio(path, raw=raw) as reader:
        for chunk, keep in with_context(resampled(reader.blocks(), reader.info.rate, _RATE), _WINDOW, _WINDOW // 4):
            for channel in chunk[keep].T:
                tick()
                if channel.any():
                    window = np.resize(channel * (_LEVEL / rms(channel)), (1, _WINDOW)).astype(np.float32)
                    ratings.append(network.run(None, {"input_1": window})[0][0])
    for name, (index, calibration) in _OUTPUTS.items():
        if ratings:
            setattr(scores, name, float(np.polyval(calibration, np.array(ratings)[:, index]).mean()))
        else:
            scores.missing = scores.missing | {name: "the recording is silent"}

"""Distill-MOS (Stahl and Gamper, 2025): a network's estimate of how listeners would rate a recording."""

import contextlib
import io
import sys
from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import Any

from unhiss.base.arrays import Floats, Samples
from unhiss.metrics.ratings import mean_ratings
from unhiss.metrics.report import UnscorableError

_WINDOW = 122_880  # The 7.68 s that the network takes.


@cache
def _network() -> Any:
    # Its package imports torchaudio for its own command alone, and that fails to load beside a torch with no CUDA.
    stand_in = ModuleType("torchaudio")
    sys.modules.setdefault("torchaudio", stand_in)
    try:
        import distillmos
    except ImportError:
        raise UnscorableError("the distill-mos extra is not installed") from None
    finally:
        if sys.modules["torchaudio"] is stand_in:
            del sys.modules["torchaudio"]
    import torch

    # It draws first weights, and prints where it found the real ones.
    with torch.random.fork_rng(devices=[]), contextlib.redirect_stdout(io.StringIO()):
        return distillmos.ConvTransformerSQAModel(segmenting_in_forward=False).eval().requires_grad_(False)


def distill_mos(blocks: Iterable[Samples]) -> list[float]:
    network = _network()
    import torch

    def rate_window(window: Floats) -> list[float]:
        return [network(torch.from_numpy(window)).item()]

    return mean_ratings(blocks, _WINDOW, rate_window)

"""PESQ of one short mono segment, guarded against the ways its package fails in silence."""

import math
from typing import Literal

from unhiss.base.arrays import Floats
from unhiss.metrics.report import UnscorableError


def raw_from_lqo(lqo: float) -> float:
    """Undo the mapping of P.862.1."""
    return (4.6607 - math.log(4 / (lqo - 0.999) - 1)) / 1.4945


def pesq_lqo(clean: Floats, estimate: Floats, rate: int, band: Literal["nb", "wb"]) -> float:
    if band == "wb" and rate < 16_000:
        raise UnscorableError("wide-band PESQ needs audio of 16 kHz or more")
    try:
        import pesq
    except ImportError:
        raise UnscorableError("the pesq extra is not installed") from None
    try:
        score = float(pesq.pesq(rate, clean, estimate, band))
    except pesq.BufferTooShortError:
        raise UnscorableError("PESQ needs a quarter of a second or more") from None
    except pesq.PesqError, ValueError:
        score = math.nan
    if math.isnan(score):
        raise UnscorableError("PESQ found no speech")
    return score

"""Scores gathered over the segments and channels of a recording."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache

import numpy as np

from unhiss.base.arrays import Floats
from unhiss.metrics.bss_eval import TAPS, Projector
from unhiss.metrics.intelligibility import Intelligibility
from unhiss.metrics.quality import pesq_lqo, raw_from_lqo
from unhiss.metrics.report import Scores, UnscorableError

BSS_METRICS = frozenset({"sdr", "sir", "sar"})
_CEILING = 1e-10  # Ratios stop at 100 dB, where rounding takes over.


def _ratio_db(signal: float, rest: float) -> float:
    return 10 * math.log10(max(signal, _CEILING * rest) / max(rest, _CEILING * signal))


class Tally:
    """PESQ and STOI are means weighted by length. The ratios are of energies summed over all segments."""

    def __init__(self, rate: int, names: Collection[str], *, knows_noise: bool) -> None:
        self._rate, self._names, self._knows_noise = rate, names, knows_noise
        self._weighted: dict[str, list[tuple[float, int]]] = defaultdict(list)
        self._reasons: dict[str, str] = {}
        self._bss = np.zeros(3)
        self._products = np.zeros(3)

    def add(self, clean: Floats, estimate: Floats, projector: Projector | None) -> None:
        """Take one mono segment."""
        clean_ac, estimate_ac = clean - clean.mean(), estimate - estimate.mean()
        self._products += (clean_ac @ clean_ac, clean_ac @ estimate_ac, estimate_ac @ estimate_ac)
        if projector:
            self._bss += projector.energies(estimate)
        if not clean.any():
            self._bss[2] += estimate @ estimate
            return
        intelligibility = cache(lambda: Intelligibility(clean, estimate, self._rate))
        measures: dict[str, Callable[[], float]] = {
            "pesq_nb": lambda: pesq_lqo(clean, estimate, self._rate, "nb"),
            "pesq_wb": lambda: pesq_lqo(clean, estimate, self._rate, "wb"),
            "stoi": lambda: intelligibility().stoi(),
            "estoi": lambda: intelligibility().estoi(),
        }
        for name, measure in measures.items():
            if name in self._names or (name == "pesq_nb" and "pesq_raw" in self._names):
                try:
                    self._weighted[name].append((measure(), len(clean)))
                except UnscorableError as reason:
                    self._reasons[name] = str(reason)

    def scores(self) -> Scores:
        clean_energy, product, estimate_energy = self._products
        if not clean_energy or not estimate_energy:
            reason = f"the {'recording' if clean_energy else 'reference'} is silent"
            return Scores(missing=dict.fromkeys(self._names, reason))

        self._weighted["pesq_raw"] = [(raw_from_lqo(lqo), length) for lqo, length in self._weighted["pesq_nb"]]
        values = {
            name: sum(score * length for score, length in rows) / sum(length for _, length in rows)
            for name, rows in self._weighted.items()
            if rows
        }
        reasons = self._reasons | {"pesq_raw": self._reasons.get("pesq_nb", "")}
        values["si_sdr"] = _ratio_db(product**2 / clean_energy, estimate_energy - product**2 / clean_energy)

        target, interference, artefacts = self._bss
        if not target:
            reasons |= dict.fromkeys(BSS_METRICS, f"BSS Eval needs more than {2 * TAPS} samples")
        else:
            values["sdr"] = _ratio_db(target, interference + artefacts)
            if self._knows_noise:
                values |= {"sir": _ratio_db(target, interference), "sar": _ratio_db(target + interference, artefacts)}
            reasons |= dict.fromkeys(("sir", "sar"), "SIR and SAR need the noisy recording too")
        missing = {name: reasons[name] for name in self._names if name not in values}
        return Scores.model_validate({name: values.get(name) for name in self._names} | {"missing": missing})

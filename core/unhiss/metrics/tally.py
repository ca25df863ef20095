"""Scores gathered over the segments and channels of a recording."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache, partial

import numpy as np

from unhiss.base.arrays import Floats
from unhiss.metrics.bss_eval import TAPS, Projector
from unhiss.metrics.composite import REGRESSIONS, Composite
from unhiss.metrics.intelligibility import Intelligibility
from unhiss.metrics.quality import pesq_lqo, raw_from_lqo
from unhiss.metrics.report import Scores, UnscorableError
from unhiss.metrics.table import Metric, added_metrics

BSS_METRICS = frozenset({"sdr", "sir", "sar"})
_CEILING = 1e-10  # Ratios stop at 100 dB, where rounding takes over.


def _ratio_db(signal: float, rest: float) -> float:
    return 10 * math.log10(max(signal, _CEILING * rest) / max(rest, _CEILING * signal))


def measured(metric: Metric, clean: Floats | None, estimate: Floats, rate: int) -> float:
    """A plug-in's score of one segment. It gets copies, so that it cannot change what other scores see."""
    if metric.measure is None:
        raise UnscorableError("its plug-in gives no measure")
    value = float(metric.measure(None if clean is None else clean.copy(), estimate.copy(), rate))
    if not math.isfinite(value):
        raise UnscorableError(f"its plug-in gave {value}")
    return value


class Tally:
    """The ratios are of energies summed over all segments. The other scores are means weighted by length."""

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
        rate = self._rate
        intelligibility = cache(lambda: Intelligibility(clean, estimate, rate))
        composite, pesq = (
            cache(lambda: Composite(clean, estimate, rate)),
            cache(partial(pesq_lqo, clean, estimate, rate)),
        )
        measures: dict[str, Callable[[], float]] = {
            "pesq_raw": lambda: raw_from_lqo(pesq("nb")),
            "pesq_nb": lambda: pesq("nb"),
            "pesq_wb": lambda: pesq("wb"),
            "stoi": lambda: intelligibility().stoi(),
            "estoi": lambda: intelligibility().estoi(),
            "seg_snr": lambda: composite().segmental_snr,
        }

        def rating(name: str) -> float:
            quality = measures["pesq_wb" if rate >= 16_000 else "pesq_raw"]()
            return composite().rating(name, quality)

        measures |= {name: partial(rating, name) for name in REGRESSIONS}
        measures |= {name: partial(measured, each, clean, estimate, rate) for name, each in added_metrics().items()}
        for name, measure in measures.items():
            if name in self._names:
                try:
                    self._weighted[name].append((measure(), len(clean)))
                except UnscorableError as reason:
                    self._reasons[name] = str(reason)

    def scores(self) -> Scores:
        clean_energy, product, estimate_energy = self._products
        if not clean_energy or not estimate_energy:
            reason = f"the {'recording' if clean_energy else 'reference'} is silent"
            return Scores(missing=dict.fromkeys(self._names, reason))

        values = {
            name: sum(score * length for score, length in rows) / sum(length for _, length in rows)
            for name, rows in self._weighted.items()
            if rows
        }
        reasons = dict(self._reasons)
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

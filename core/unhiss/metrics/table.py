"""Every score by name, with what it means. Reading this table loads no maths."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from unhiss.base.errors import UsageError
from unhiss.base.plugins import load_plugins

if TYPE_CHECKING:
    from unhiss.base.arrays import Floats


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    summary: str
    unit: str = ""
    higher_is_better: bool = True
    needs_reference: bool = True
    by_default: bool = True
    digits: int = 2
    measure: Callable[[Floats | None, Floats, int], float] | None = None
    """Of a plug-in: from a mono segment of the reference and of the recording, and their rate.

    The reference is None if it needs none. It may raise UnscorableError. Segments are averaged by their length.
    """

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name):
            raise ValueError(f"a metric's name must be a word in lower case, not {self.name!r}")


def _rating(name: str, title: str, of_what: str) -> Metric:
    summary = f"A network's estimate of how listeners would rate {of_what}, from 1 to 5."
    return Metric(name, title, summary, needs_reference=False, by_default=False)


BUILT_IN = {
    metric.name: metric
    for metric in (
        Metric("pesq_raw", "PESQ, raw", "ITU-T P.862 before the mapping to MOS, up to 4.5. Older papers print this."),
        Metric("pesq_nb", "PESQ, narrow-band", "Quality of the telephone band (P.862.1), from 1 to 4.5."),
        Metric("pesq_wb", "PESQ, wide-band", "Quality up to 8 kHz (P.862.2), from 1 to 4.6."),
        Metric("stoi", "STOI", "Intelligibility, from 0 to 1.", digits=3),
        Metric("estoi", "ESTOI", "Intelligibility in noise that comes and goes, from 0 to 1.", digits=3),
        Metric("sdr", "SDR", "Speech over all else, by BSS Eval with 512 taps.", "dB"),
        Metric("sir", "SIR", "Speech over the noise that is left.", "dB"),
        Metric("sar", "SAR", "Speech and noise over artefacts.", "dB"),
        Metric("si_sdr", "SI-SDR", "Speech over all else, whatever the level.", "dB"),
        Metric("csig", "CSIG", "Hu and Loizou's estimate of how natural the speech is, from 1 to 5."),
        Metric("cbak", "CBAK", "Their estimate of how little the background intrudes, from 1 to 5."),
        Metric("covl", "COVL", "Their estimate of the overall quality, from 1 to 5."),
        Metric("seg_snr", "Segmental SNR", "The mean SNR of 30 ms frames, each held to -10 to 35 dB.", "dB"),
        Metric("top_left_db", "Noise left above 8 kHz", "RMS excess over the reference; 0 is best.", "dB", False),
        Metric("top_lost_db", "Speech lost above 8 kHz", "RMS shortfall from the reference; 0 is best.", "dB", False),
        Metric("noise_db", "Noise", "The level of the pauses.", "dBFS", False, needs_reference=False),
        _rating("dnsmos_ovrl", "DNSMOS", "the whole"),
        _rating("dnsmos_sig", "DNSMOS, speech", "the speech"),
        _rating("dnsmos_bak", "DNSMOS, background", "the background"),
        _rating("distill_mos", "Distill-MOS", "the whole"),
        Metric("wer", "Word errors", "Of Whisper, for every 100 words.", "%", False, False, by_default=False, digits=1),
    )
}


@cache
def added_metrics() -> dict[str, Metric]:
    # These are keys of Scores, or columns beside the scores.
    reserved = {*BUILT_IN, "missing", "values", "words", "system", "file", "noise", "snr_db", "clip", "seed"}
    return load_plugins("unhiss.metrics", Metric, reserved)


def all_metrics() -> dict[str, Metric]:
    return BUILT_IN | added_metrics()


def check_metrics(names: Collection[str]) -> None:
    if unknown := [names] if isinstance(names, str) else sorted(set(names) - all_metrics().keys()):
        raise UsageError(f"metrics takes a list from {', '.join(all_metrics())}, not {', '.join(map(repr, unknown))}")

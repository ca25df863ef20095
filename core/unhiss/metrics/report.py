"""Scores as they are reported. A score that cannot be had is None, with a reason."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

METRICS: tuple[str, ...] = ("pesq_raw", "pesq_nb", "pesq_wb", "stoi", "estoi", "sdr", "sir", "sar", "si_sdr")
METRICS += ("csig", "cbak", "covl", "seg_snr")
TOP_BAND = ("top_left_db", "top_lost_db")
DNSMOS = ("dnsmos_ovrl", "dnsmos_sig", "dnsmos_bak")


class UnscorableError(Exception):
    """A segment has no such score. The message says why."""


class Scores(BaseModel):
    """Those of plug-ins stand beside these, under their own names."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | None] = Field(init=False)

    pesq_raw: float | None = Field(None, description="ITU-T P.862, before the mapping to MOS. Papers print this.")
    pesq_nb: float | None = Field(None, description="P.862.1 MOS-LQO, narrow-band.")
    pesq_wb: float | None = Field(None, description="P.862.2 MOS-LQO, wide-band.")
    stoi: float | None = None
    estoi: float | None = None
    sdr: float | None = Field(None, description="BSS Eval with 512 taps, in dB.")
    sir: float | None = None
    sar: float | None = None
    si_sdr: float | None = None
    csig: float | None = None
    cbak: float | None = None
    covl: float | None = None
    seg_snr: float | None = None
    top_left_db: float | None = Field(None, description="Noise left above 8 kHz, if the reference has that band.")
    top_lost_db: float | None = Field(None, description="Speech lost there.")
    noise_db: float | None = Field(None, description="Level of the pauses in dBFS. Needs no reference.")
    dnsmos_ovrl: float | None = Field(None, description="If asked for: an estimate of listeners' rating, from 1 to 5.")
    dnsmos_sig: float | None = Field(None, description="The same of the speech alone.")
    dnsmos_bak: float | None = Field(None, description="The same of the background.")
    distill_mos: float | None = Field(None, description="If asked for: another estimate of listeners' rating.")
    wer: float | None = Field(None, description="If asked for: a recogniser's errors for every 100 words.")
    words: int | None = Field(None, description="The words that were said, where there is a wer.")
    missing: dict[str, str] = Field({}, description="For each score that is null, the reason.")

    @classmethod
    def without_reference(cls, noise_db: float | None) -> Self:
        return cls(noise_db=noise_db, missing=dict.fromkeys(METRICS, "there is no clean reference"))

    def values(self) -> dict[str, float]:
        return self.model_dump(exclude={"missing", "words"}, exclude_none=True)

    def add(self, names: Sequence[str], measure: Callable[[], Sequence[float]]) -> None:
        """Set the scores that `measure` gives, or the reason that it raises."""
        try:
            for name, value in zip(names, measure(), strict=True):
                setattr(self, name, value)
        except UnscorableError as reason:
            self.missing = self.missing | dict.fromkeys(names, str(reason))


class Evaluation(BaseModel):
    input: Scores | None = None
    output: Scores
    notes: list[str] = []


class Mean(BaseModel):
    mean: float | None
    scored: int
    missing: int


def means(rows: Iterable[Scores], names: Iterable[str] = METRICS) -> dict[str, Mean]:
    """Scores that are missing are left out, and counted."""
    sums, scored, total = dict.fromkeys(names, 0.0), Counter[str](), 0
    for row in rows:
        total += 1
        for name, value in row.values().items():
            if name in sums:
                sums[name] += value
                scored[name] += 1
    return {
        name: Mean(
            mean=sums[name] / scored[name] if scored[name] else None, scored=scored[name], missing=total - scored[name]
        )
        for name in sums
    }

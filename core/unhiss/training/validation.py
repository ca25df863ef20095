"""Scoring a model on material that training did not see."""

from collections.abc import Collection, Iterable, Sequence

from unhiss.base.arrays import Floats
from unhiss.base.settings import Device
from unhiss.methods.model import Model
from unhiss.methods.table import find_method
from unhiss.metrics.report import means
from unhiss.metrics.scoring import evaluate_arrays
from unhiss.models.header import Validation
from unhiss.pipeline.arrays import MODEL_ALONE, enhance_array
from unhiss.training.mixing import fixed_mixtures
from unhiss.training.other_noise import generated_noise
from unhiss.training.run import Material, TrainingProgress, TrainingRun, cleaning_device

_MOST_MIXTURES = 36
_SECONDS = 5
_SNRS_DB = (0, 5, 10)
_OTHER_MIXTURES, _OTHER_SNRS_DB = 12, (5, 10, 15, 30)
_FORGOTTEN_PESQ, _FORGOTTEN_DB = 0.1, 1.0
_CLEAR_GAINS = {"pesq_wb": 0.02, "pesq_nb": 0.02, "si_sdr": 0.2}  # Less than this is within chance.

Pairs = list[tuple[Floats, Floats]]


def validation_pairs(material: Material, snrs_db: Sequence[float] = _SNRS_DB) -> Pairs:
    count = min(_MOST_MIXTURES, 3 * max(1, round(material.speech.seconds / _SECONDS)))
    if material.paired:  # Nothing is mixed anew, so a stretch taken twice would tell no more.
        count = min(_MOST_MIXTURES, max(len(material.speech.recordings), count // 3))
    return list(fixed_mixtures(material, count, _SECONDS, snrs_db))


def mean_scores(
    pairs: Iterable[tuple[Floats, Floats]], model: Model | None, rate: int, names: Collection[str], device: Device
) -> dict[str, float]:
    """Of the model's output, or with no model of the noisy input."""
    rows, device = [], cleaning_device(device)
    for clean, noisy in pairs:
        estimate = enhance_array(noisy, rate, model=model, options=MODEL_ALONE, device=device) if model else noisy
        rows.append(evaluate_arrays(clean, estimate, rate=rate, metrics=names).output)
    return {name: round(each.mean, 4) for name, each in means(rows, names).items() if each.mean is not None}


def is_better(scores: dict[str, float], rival: dict[str, float]) -> bool:
    """Clearly so by one score, and clearly worse by none."""
    gains = [
        (scores[name] - rival[name]) / gain for name, gain in _CLEAR_GAINS.items() if name in scores.keys() & rival
    ]
    return bool(gains) and max(gains) >= 1 and min(gains) > -1


def validate(
    model: Model, run: TrainingRun, held_out: Material, snr_db: float | None = None, harm: str | None = None
) -> Validation | None:
    """The mixtures lie around `snr_db`. `harm` is a fault that was found otherwise, and rules out "better"."""
    snrs_db = _SNRS_DB if snr_db is None else [min(max(snr_db, 0), 40) + step for step in (-5, 0, 5)]
    if not held_out or not (pairs := validation_pairs(held_out, snrs_db)):
        return None
    names = ("pesq_wb" if run.rate >= 16_000 else "pesq_nb", "stoi", "si_sdr")

    def score(subject: Model | None, mixtures: Pairs = pairs) -> dict[str, float]:
        run.report(TrainingProgress("scoring held-out audio", 1))
        return mean_scores(mixtures, subject, run.rate, names, run.device)

    noisy, output, baseline = score(None), score(model), run.start and score(run.start)
    rival, rival_name = (baseline, "the model it started from") if baseline else (noisy, "the noisy input")
    better = is_better(output, rival) and not harm
    verdict = f"on held-out audio this model is {'better' if better else 'no better'} than {rival_name}"
    if harm:
        verdict += f": {harm}"
    elif better and run.start and find_method(model.header.method).neural:
        other = Material(held_out.speech, generated_noise(held_out.speech, _OTHER_MIXTURES, seed=0))
        mixtures = list(fixed_mixtures(other, _OTHER_MIXTURES, _SECONDS, _OTHER_SNRS_DB))
        before, after = score(run.start, mixtures), score(model, mixtures)
        limits = {names[0]: _FORGOTTEN_PESQ, "si_sdr": _FORGOTTEN_DB}
        if any(before.get(name, 0) - after.get(name, 0) > limit for name, limit in limits.items()):
            verdict += " in this noise, but worse in others"
    return Validation(
        mixtures=len(pairs), input=noisy, output=output, baseline=baseline, better=better, verdict=verdict
    )

"""Scoring a model on material that training did not see."""

from collections.abc import Collection, Iterable

from unhiss.base.arrays import Floats
from unhiss.base.settings import Device
from unhiss.methods.model import Model
from unhiss.metrics.report import means
from unhiss.metrics.scoring import evaluate_arrays
from unhiss.models.header import Validation
from unhiss.pipeline.arrays import enhance_array
from unhiss.training.mixing import fixed_mixtures
from unhiss.training.run import Material, TrainingProgress, TrainingRun

_MOST_MIXTURES = 36
_SECONDS = 5
_CLEAR_GAINS = {"pesq_wb": 0.02, "pesq_nb": 0.02, "si_sdr": 0.2}  # Less than this is within chance.

Pairs = list[tuple[Floats, Floats]]


def validation_pairs(material: Material) -> Pairs:
    count = min(_MOST_MIXTURES, 3 * max(1, round(material.speech.seconds / _SECONDS)))
    return list(fixed_mixtures(material, count, _SECONDS))


def mean_scores(
    pairs: Iterable[tuple[Floats, Floats]], model: Model | None, rate: int, names: Collection[str], device: Device
) -> dict[str, float]:
    """Of the model's output, or with no model of the noisy input."""
    rows = []
    for clean, noisy in pairs:
        estimate = enhance_array(noisy, rate, model=model, device=device) if model else noisy
        rows.append(evaluate_arrays(clean, estimate, rate=rate, metrics=names).output)
    return {name: round(each.mean, 4) for name, each in means(rows, names).items() if each.mean is not None}


def validate(model: Model, run: TrainingRun) -> Validation | None:
    if not run.held_out or not (pairs := validation_pairs(run.held_out)):
        return None
    names = ("pesq_wb" if run.rate >= 16_000 else "pesq_nb", "stoi", "si_sdr")

    def score(subject: Model | None) -> dict[str, float]:
        run.report(TrainingProgress("scoring held-out audio", 1))
        return mean_scores(pairs, subject, run.rate, names, run.device)

    noisy, output, baseline = score(None), score(model), run.start and score(run.start)
    rival, rival_name = (baseline, "the model it started from") if baseline else (noisy, "the noisy input")
    gains = [
        (output[name] - rival[name]) / gain for name, gain in _CLEAR_GAINS.items() if name in output.keys() & rival
    ]
    better = bool(gains) and max(gains) >= 1 and min(gains) > -1
    verdict = f"on held-out audio this model is {'better' if better else 'no better'} than {rival_name}"
    return Validation(mixtures=len(pairs), input=noisy, output=output, baseline=baseline, verdict=verdict)

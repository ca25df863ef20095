"""The paper's search for hyper-parameters on validation data (its figures 1 and 2)."""

from collections.abc import Callable
from itertools import product

from unhiss.base.arrays import Tensors
from unhiss.base.errors import InputError
from unhiss.methods.model import Model
from unhiss.methods.nmf.dictionary import Kind
from unhiss.methods.nmf.settings import PriorSettings
from unhiss.models.header import Trial
from unhiss.training.run import TrainingProgress, TrainingRun
from unhiss.training.validation import mean_scores, validation_pairs

_MIXTURES = 12


def search(run: TrainingRun, blank: Model, dictionary: Callable[[Kind, Model], Tensors]) -> Model:
    """First the numbers of components under the given weights, then the weights under the best numbers."""
    settings = blank.settings
    assert isinstance(settings, PriorSettings)
    if not run.held_out:
        raise InputError("the search needs enough speech and noise to hold some out")
    pairs, trials = validation_pairs(run.held_out)[:_MIXTURES], list[Trial]()

    def best(model_for: Callable[..., Model], **grid: tuple[float, ...]) -> Model:
        scored = []
        points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        for number, point in enumerate(points):
            run.report(TrainingProgress(f"searching {' and '.join(grid)}", number / len(points)))
            model = model_for(**point)
            scores = mean_scores(pairs, model, run.rate, [settings.search_metric], run.device)
            if not scores:
                raise InputError(
                    f"{settings.search_metric} cannot be had on the held-out audio; choose another search_metric"
                )
            scored.append((scores[settings.search_metric], model))
            trials.append(Trial(settings=point, score=scored[-1][0]))
        return max(scored, key=lambda each: each[0])[1]

    def learnt(kind: Kind, counts: tuple[int, ...]) -> dict[int, Tensors]:
        return {count: dictionary(kind, blank.with_settings(**{f"{kind}_components": count})) for count in counts}

    speech = learnt("speech", (settings.speech_components,) if run.start else settings.search_components)
    noise = learnt("noise", settings.search_components)

    def with_components(speech_components: int, noise_components: int) -> Model:
        header = blank.with_settings(speech_components=speech_components, noise_components=noise_components).header
        return Model(header, speech[speech_components] | noise[noise_components])

    model = best(with_components, speech_components=tuple(speech), noise_components=tuple(noise))
    model = best(
        model.with_settings, alpha_speech=settings.search_alpha_speech, alpha_noise=settings.search_alpha_noise
    )
    return Model(model.header.model_copy(update={"search": trials}), model.tensors)

"""`nmf`, `gain-gmm-nmf` and `gmm-nmf`, which differ only in their priors."""

from functools import partial
from itertools import count

import numpy as np

from unhiss.arrays import Tensors
from unhiss.methods.interface import Device, Shapes
from unhiss.methods.nmf.dictionary import Dictionary, Kind, dictionary_shapes, learn, learning_steps, sample_frames
from unhiss.methods.nmf.enhancer import NmfEnhancer
from unhiss.methods.nmf.settings import NmfSettings, PriorSettings
from unhiss.methods.torch_runtime import explaining_memory, no_denormals, pick_device
from unhiss.models.file import Model
from unhiss.training.run import TrainingProgress, TrainingRun


def shapes(model: Model) -> Shapes:
    settings, bins = model.settings, model.bins
    assert isinstance(settings, NmfSettings) and bins
    return dictionary_shapes(settings, "speech", bins) | dictionary_shapes(settings, "noise", bins)


def load(model: Model, device: Device) -> NmfEnhancer:
    assert isinstance(model.settings, NmfSettings)
    speech = Dictionary.from_tensors(model.tensors, "speech", pick_device(device))
    return NmfEnhancer(speech, Dictionary.from_tensors(model.tensors, "noise", pick_device(device)), model.settings)


def _dictionary(run: TrainingRun, kind: Kind, blank: Model) -> Tensors:
    if run.start and kind == "speech":
        return {name: tensor for name, tensor in run.start.tensors.items() if name.startswith(kind)}
    settings, steps = blank.settings, count(1)
    assert isinstance(settings, NmfSettings)

    def tick() -> None:
        done = next(steps) / learning_steps(settings)
        run.report(TrainingProgress(f"learning the {kind}", done if run.start else (done + (kind == "noise")) / 2))

    corpus, rng = getattr(run.training, kind), np.random.default_rng(run.seed)
    with no_denormals(), explaining_memory("lower training_frames"):
        frames = sample_frames(corpus, run.stft_size, settings.window, settings.training_frames, rng)
        return learn(frames, settings, kind, run.seed, pick_device(run.device), tick).tensors(kind)


def train(run: TrainingRun, blank: Model) -> Model:
    """When starting from a model, keep its speech dictionary and learn only the noise."""
    if isinstance(blank.settings, PriorSettings) and blank.settings.search:
        from unhiss.methods.nmf.search import search  # It loads the metrics, which enhancing does not need.

        return search(run, blank, partial(_dictionary, run))
    return Model(blank.header, _dictionary(run, "speech", blank) | _dictionary(run, "noise", blank))

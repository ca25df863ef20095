"""`nmf`, `gain-gmm-nmf` and `gmm-nmf`, which differ only in their priors."""

from itertools import count

import numpy as np

from unhiss.methods.interface import Device, Shapes
from unhiss.methods.nmf.dictionary import Dictionary, Kind, dictionary_shapes, learn, learning_steps, sample_frames
from unhiss.methods.nmf.enhancer import NmfEnhancer
from unhiss.methods.nmf.settings import NmfSettings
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


def train(run: TrainingRun, blank: Model) -> Model:
    """When starting from a model, keep its speech dictionary and learn only the noise."""
    settings, device = blank.settings, pick_device(run.device)
    assert isinstance(settings, NmfSettings)
    kinds: tuple[Kind, ...] = ("noise",) if run.start else ("speech", "noise")
    tensors = dict(run.start.tensors) if run.start else {}
    steps, total = count(1), len(kinds) * learning_steps(settings)
    for kind in kinds:

        def tick(stage: str = f"learning the {kind}") -> None:
            run.report(TrainingProgress(stage, next(steps) / total))

        corpus, rng = getattr(run.training, kind), np.random.default_rng(run.seed)
        with no_denormals(), explaining_memory("lower training_frames"):
            frames = sample_frames(corpus, run.stft_size, settings.window, settings.training_frames, rng)
            tensors |= learn(frames, settings, kind, run.seed, device, tick).tensors(kind)
    return Model(blank.header, tensors)

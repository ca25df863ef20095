"""Removes noise from recorded speech, and learns your own noise."""

from importlib import import_module
from typing import TYPE_CHECKING

from unhiss.base.errors import InputError, UnhissError, UsageError

if TYPE_CHECKING:
    from unhiss.audio.reader import read_audio
    from unhiss.experiments.runner import experiment
    from unhiss.methods.catalogue import load_model
    from unhiss.methods.model import Model
    from unhiss.metrics.scoring import evaluate, evaluate_arrays
    from unhiss.pipeline.arrays import enhance_array
    from unhiss.pipeline.files import EnhanceResult, enhance
    from unhiss.pipeline.options import EnhanceOptions
    from unhiss.pipeline.own_noise import learn_noise
    from unhiss.pipeline.survey import inspect
    from unhiss.training.trainer import train

# Loaded on first use, so that the API and `--help` do not pay for the audio libraries.
_HOMES = {
    "EnhanceOptions": "pipeline.options",
    "EnhanceResult": "pipeline.files",
    "Model": "methods.model",
    "enhance": "pipeline.files",
    "enhance_array": "pipeline.arrays",
    "evaluate": "metrics.scoring",
    "evaluate_arrays": "metrics.scoring",
    "experiment": "experiments.runner",
    "inspect": "pipeline.survey",
    "learn_noise": "pipeline.own_noise",
    "load_model": "methods.catalogue",
    "read_audio": "audio.reader",
    "train": "training.trainer",
}

__all__ = [
    "EnhanceOptions",
    "EnhanceResult",
    "InputError",
    "Model",
    "UnhissError",
    "UsageError",
    "enhance",
    "enhance_array",
    "evaluate",
    "evaluate_arrays",
    "experiment",
    "inspect",
    "learn_noise",
    "load_model",
    "read_audio",
    "train",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'unhiss' has no attribute {name!r}")
        return getattr(import_module(f"unhiss.{_HOMES[name]}"), name)

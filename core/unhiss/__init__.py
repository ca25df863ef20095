"""Removes noise from recorded speech, and learns your own noise."""

from importlib import import_module
from typing import TYPE_CHECKING

from unhiss.base.errors import InputError, UnhissError, UsageError

if TYPE_CHECKING:
    from unhiss.audio.reader import read_audio
    from unhiss.experiments.runner import experiment
    from unhiss.methods.catalogue import load_model
    from unhiss.methods.interface import GainEnhancer, MethodSettings
    from unhiss.methods.model import Model
    from unhiss.methods.table import Method
    from unhiss.metrics.comparison import compare
    from unhiss.metrics.report import UnscorableError
    from unhiss.metrics.scoring import evaluate, evaluate_arrays
    from unhiss.metrics.table import Metric
    from unhiss.metrics.words import Recogniser
    from unhiss.pipeline.arrays import MODEL_ALONE, enhance_array
    from unhiss.pipeline.export.graph import export
    from unhiss.pipeline.files import EnhanceResult, enhance
    from unhiss.pipeline.options import EnhanceOptions
    from unhiss.pipeline.own_noise import learn_noise
    from unhiss.pipeline.survey import inspect
    from unhiss.training.trainer import train

    __version__: str

# Loaded on first use, so that the API and `--help` do not pay for the audio libraries.
_HOMES = {
    "EnhanceOptions": "pipeline.options",
    "EnhanceResult": "pipeline.files",
    "GainEnhancer": "methods.interface",
    "MODEL_ALONE": "pipeline.arrays",
    "Method": "methods.table",
    "MethodSettings": "methods.interface",
    "Metric": "metrics.table",
    "Model": "methods.model",
    "Recogniser": "metrics.words",
    "UnscorableError": "metrics.report",
    "compare": "metrics.comparison",
    "enhance": "pipeline.files",
    "enhance_array": "pipeline.arrays",
    "evaluate": "metrics.scoring",
    "evaluate_arrays": "metrics.scoring",
    "experiment": "experiments.runner",
    "export": "pipeline.export.graph",
    "inspect": "pipeline.survey",
    "learn_noise": "pipeline.own_noise",
    "load_model": "methods.catalogue",
    "read_audio": "audio.reader",
    "train": "training.trainer",
}

__all__ = [
    "MODEL_ALONE",
    "EnhanceOptions",
    "EnhanceResult",
    "GainEnhancer",
    "InputError",
    "Method",
    "MethodSettings",
    "Metric",
    "Model",
    "Recogniser",
    "UnhissError",
    "UnscorableError",
    "UsageError",
    "__version__",
    "compare",
    "enhance",
    "enhance_array",
    "evaluate",
    "evaluate_arrays",
    "experiment",
    "export",
    "inspect",
    "learn_noise",
    "load_model",
    "read_audio",
    "train",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("unhiss")
        if name not in _HOMES:
            raise AttributeError(f"module 'unhiss' has no attribute {name!r}")
        return getattr(import_module(f"unhiss.{_HOMES[name]}"), name)

"""Settings under which every method trains in a moment."""

from functools import cache

import unhiss
from tests.support.signals import EXAMPLES
from unhiss.methods.table import METHODS

_NMF = {"speech_bases": 32, "noise_bases": 16, "training_iterations": 12}
_NEURAL = {"steps": 25, "crop_seconds": 1, "batch_size": 2, "variety": 0.1, "learning_rate": 0.01}
_DNN = _NEURAL | {"hidden_units": 64, "steps": 100, "batch_size": 4, "learning_rate": 0.003}
_BASES = {"bases": 32, "noise_bases": 8, "bases_frames": 300, "bases_iterations": 8}
QUICK = {
    "nmf": _NMF,
    "gain-gmm-nmf": _NMF | {"noise_components": 4},
    "gmm-nmf": _NMF | {"noise_components": 4, "joint_iterations": 3},
    "dnn": _DNN,
    "pl-dnn": _DNN,
    "nmf-dnn": _DNN | _BASES,
    "pl-nmf-dnn": _DNN | _BASES,
    "masknet": _NEURAL | {"channels": 8, "width": 8, "filter_channels": 8},
}
TRAINABLE = [name for name, method in METHODS.items() if method.trainable]


def train(method, settings=None, **options):
    options = {"speech": EXAMPLES / "speech", "noise": EXAMPLES / "noise", "device": "cpu"} | options
    return unhiss.train(method, settings=QUICK[method] | (settings or {}), **options)


@cache
def model_of(name):
    return train(name) if name in TRAINABLE else unhiss.load_model(name)

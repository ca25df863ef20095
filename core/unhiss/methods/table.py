"""Every method by name. The maths is named, not imported, so that reading this table loads none of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import cast

from unhiss.base.errors import UsageError, as_usage_error
from unhiss.base.plugins import load_plugins
from unhiss.methods.interface import Maths, MethodSettings
from unhiss.methods.neural.settings import DnnSettings, MasknetSettings, NmfDnnSettings, PlDnnSettings, PlNmfDnnSettings
from unhiss.methods.nmf.settings import GainGmmNmfSettings, GmmNmfSettings, NmfSettings
from unhiss.methods.wiener_settings import WienerSettings
from unhiss.models import BUNDLED


@dataclass(frozen=True)
class Method:
    name: str
    settings: type[MethodSettings]
    module: str
    """The full name of the module that has its `Maths`."""
    summary: str
    trainable: bool = True
    neural: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", self.name):  # It is also an id in the service.
            raise ValueError(f"a method's name must be a word in lower case, not {self.name!r}")

    @property
    def maths(self) -> Maths:
        return cast(Maths, import_module(self.module))

    def parse_settings(self, values: Mapping[str, object]) -> MethodSettings:
        with as_usage_error():
            return self.settings.model_validate(values)


_WIENER, _NMF = "unhiss.methods.wiener", "unhiss.methods.nmf.method"
_DENSE, _MASKNET = "unhiss.methods.neural.progressive", "unhiss.methods.neural.masknet"
METHODS = {
    method.name: method
    for method in (
        Method("wiener", WienerSettings, _WIENER, "Wiener filter that tracks steady noise", trainable=False),
        Method("nmf", NmfSettings, _NMF, "Dictionaries of speech and noise spectra"),
        Method("gain-gmm-nmf", GainGmmNmfSettings, _NMF, "NMF with Gaussian-mixture priors on activations"),
        Method("gmm-nmf", GmmNmfSettings, _NMF, "NMF with Gaussian-mixture priors on spectra"),
        Method("dnn", DnnSettings, _DENSE, "Fully connected network", neural=True),
        Method("pl-dnn", PlDnnSettings, _DENSE, "Network in stages of rising SNR", neural=True),
        Method("nmf-dnn", NmfDnnSettings, _DENSE, "Network that activates NMF bases", neural=True),
        Method("pl-nmf-dnn", PlNmfDnnSettings, _DENSE, "Stages that activate NMF bases", neural=True),
        Method("masknet", MasknetSettings, _MASKNET, "Convolutional network; the best for most uses", neural=True),
    )
}


@cache
def all_methods() -> dict[str, Method]:
    """With those that plug-ins add."""
    return METHODS | load_plugins("unhiss.methods", Method, {*METHODS, *(path.stem for path in BUNDLED.iterdir())})


def find_method(name: str) -> Method:
    if not (method := METHODS.get(name) or all_methods().get(name)):
        raise UsageError(f"unknown method {name!r}; choose from {', '.join(all_methods())}, or install its plug-in")
    return method


def find_trainable(name: str) -> Method:
    method = find_method(name)
    if not method.trainable:
        raise UsageError(f"{name} needs no training; name it as the model when you enhance")
    return method


def check_has_speech_dictionary(name: str) -> None:
    if not issubclass(find_method(name).settings, NmfSettings):
        raise UsageError(f"a sample of noise needs an NMF model, not {name}; leave the model out, or fine-tune it")

"""Every method by name. The maths is named, not imported, so that reading this table loads none of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import cast

from unhiss.base.errors import UsageError, as_usage_error
from unhiss.methods.interface import Maths, MethodSettings
from unhiss.methods.neural.settings import DnnSettings, MasknetSettings, NmfDnnSettings, PlDnnSettings, PlNmfDnnSettings
from unhiss.methods.nmf.settings import GainGmmNmfSettings, GmmNmfSettings, NmfSettings
from unhiss.methods.wiener_settings import WienerSettings


@dataclass(frozen=True)
class Method:
    name: str
    settings: type[MethodSettings]
    module: str
    summary: str
    trainable: bool = True
    neural: bool = False

    @property
    def maths(self) -> Maths:
        return cast(Maths, import_module(f"unhiss.methods.{self.module}"))

    def parse_settings(self, values: Mapping[str, object]) -> MethodSettings:
        with as_usage_error():
            return self.settings.model_validate(values)


METHODS = {
    method.name: method
    for method in (
        Method("wiener", WienerSettings, "wiener", "Wiener filter that tracks steady noise", trainable=False),
        Method("nmf", NmfSettings, "nmf.method", "Dictionaries of speech and noise spectra"),
        Method("gain-gmm-nmf", GainGmmNmfSettings, "nmf.method", "NMF with Gaussian-mixture priors on activations"),
        Method("gmm-nmf", GmmNmfSettings, "nmf.method", "NMF with Gaussian-mixture priors on spectra"),
        Method("dnn", DnnSettings, "neural.progressive", "Fully connected network", neural=True),
        Method("pl-dnn", PlDnnSettings, "neural.progressive", "Network in stages of rising SNR", neural=True),
        Method("nmf-dnn", NmfDnnSettings, "neural.progressive", "Network that activates NMF bases", neural=True),
        Method("pl-nmf-dnn", PlNmfDnnSettings, "neural.progressive", "Stages that activate NMF bases", neural=True),
        Method(
            "masknet", MasknetSettings, "neural.masknet", "Convolutional network; the best for most uses", neural=True
        ),
    )
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(f"unknown method {name!r}; choose from {', '.join(METHODS)}")
    return METHODS[name]


def find_trainable(name: str) -> Method:
    method = find_method(name)
    if not method.trainable:
        raise UsageError(f"{name} needs no training; name it as the model when you enhance")
    return method


def check_has_speech_dictionary(name: str) -> None:
    if not issubclass(find_method(name).settings, NmfSettings):
        raise UsageError(f"a sample of noise needs an NMF model, not {name}; leave the model out, or fine-tune it")

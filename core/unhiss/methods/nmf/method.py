"""`nmf`, `gain-gmm-nmf` and `gmm-nmf`, which differ only in their priors."""

from unhiss.base.arrays import Tensors
from unhiss.base.settings import Device
from unhiss.methods.interface import Shapes
from unhiss.methods.nmf.dictionary import Dictionary, dictionary_shapes
from unhiss.methods.nmf.enhancer import NmfEnhancer
from unhiss.methods.nmf.settings import NmfSettings
from unhiss.models.header import ModelHeader


def shapes(header: ModelHeader, settings: NmfSettings) -> Shapes:
    assert header.bins
    return dictionary_shapes(settings, "speech", header.bins) | dictionary_shapes(settings, "noise", header.bins)


def load(header: ModelHeader, settings: NmfSettings, tensors: Tensors, device: Device) -> NmfEnhancer:
    return NmfEnhancer(Dictionary.from_tensors(tensors, "speech"), Dictionary.from_tensors(tensors, "noise"), settings)

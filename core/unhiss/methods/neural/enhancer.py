"""Cleaning with a network, in ONNX Runtime."""

from typing import Protocol

from unhiss.base.arrays import Spectrum, Tensors
from unhiss.base.settings import Device
from unhiss.methods.devices import open_session
from unhiss.methods.interface import Shapes
from unhiss.methods.neural.layers import Design
from unhiss.methods.neural.onnx_graph import serialised, weights_of


class CleaningDesign(Design, Protocol):
    context_seconds: float

    def inputs(self, spectrum: Spectrum) -> Tensors:
        """(channels, frames, bins) to a row of each input for each frame."""

    def filtered(self, spectrum: Spectrum, outputs: Tensors) -> Spectrum:
        """Each channel through the filter that the outputs describe."""


def shapes_of(design: Design) -> Shapes:
    return {name: weight.shape for name, weight in weights_of(design).items()}


class NetworkEnhancer:
    def __init__(self, design: CleaningDesign, tensors: Tensors, device: Device) -> None:
        self._design, self._session = design, open_session(serialised(design, tensors), device)
        self._names = [each.name for each in self._session.get_outputs()]
        self.context_seconds = design.context_seconds

    def outputs(self, inputs: Tensors) -> Tensors:
        results = self._session.run(self._names, {name: rows[None] for name, rows in inputs.items()})
        return {name: rows[0] for name, rows in zip(self._names, results, strict=True)}

    def clean(self, spectrum: Spectrum) -> Spectrum:
        return self._design.filtered(spectrum, self.outputs(self._design.inputs(spectrum)))

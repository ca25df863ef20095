"""Cleaning with a network, in ONNX Runtime."""

from typing import Protocol

import numpy as np

from unhiss.base.arrays import Spectrum, Tensors
from unhiss.base.settings import Device
from unhiss.methods.devices import open_session, uses_gpu
from unhiss.methods.interface import Shapes
from unhiss.methods.neural import int8
from unhiss.methods.neural.blocked import for_blocked_layout
from unhiss.methods.neural.layers import Design
from unhiss.methods.neural.onnx_graph import Graph, serialised, trace


class CleaningDesign(Design, Protocol):
    context_seconds: float

    def inputs(self, spectrum: Spectrum) -> Tensors:
        """(channels, frames, bins) to a row of each input for each frame."""

    def filtered(self, spectrum: Spectrum, outputs: Tensors) -> Spectrum:
        """Each channel through the filter that the outputs describe."""


def shapes_of(design: Design, *, in_int8: bool = False) -> Shapes:
    graph = trace(design)
    shapes = {name: weight.shape for name, weight in graph.weights.items()}
    return shapes | {int8.RANGES: (len(int8.rounded_maps(graph)), 2)} if in_int8 else shapes


def network_graph(design: Design, tensors: Tensors, *, in_int8: bool) -> Graph:
    graph = trace(design).holding(tensors)
    return int8.quantised(graph, tensors[int8.RANGES].astype(np.float32)) if in_int8 else graph


class NetworkEnhancer:
    def __init__(self, design: CleaningDesign, tensors: Tensors, device: Device, *, in_int8: bool = False) -> None:
        on_processor = not uses_gpu(device)
        graph = network_graph(design, tensors, in_int8=in_int8 and on_processor)
        if on_processor and not in_int8:
            graph = for_blocked_layout(graph)
        self._design, self._names, self._session = design, graph.outputs, open_session(serialised(graph), device)
        self.context_seconds = design.context_seconds

    def outputs(self, inputs: Tensors) -> Tensors:
        results = self._session.run(self._names, {name: rows[None] for name, rows in inputs.items()})
        return {name: rows[0] for name, rows in zip(self._names, results, strict=True)}

    def clean(self, spectrum: Spectrum) -> Spectrum:
        return self._design.filtered(spectrum, self.outputs(self._design.inputs(spectrum)))

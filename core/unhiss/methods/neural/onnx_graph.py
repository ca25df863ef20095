"""A network's design as an ONNX graph. It is built here from checked settings: a model file brings numbers only."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from unhiss.base.arrays import Floats, Tensors
from unhiss.methods.neural.layers import Design, Layers, Weight
from unhiss.methods.onnx_file import Step, onnx_file

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Node:
    """A value in the graph. Its shape has 1 for the examples and for the frames, whose numbers are free."""

    graph: Graph
    name: str
    shape: Shape

    def _apply(self, operation: str) -> Node:
        return self.graph.add(operation, [self], self.shape)

    def _combine(self, operation: str, other: Node | float) -> Node:
        node = other if isinstance(other, Node) else self.graph.constant(np.array(other, np.float32))
        return self.graph.add(operation, [self, node], np.broadcast_shapes(self.shape, node.shape))

    def __add__(self, other: Node | float) -> Node:
        return self._combine("Add", other)

    def __sub__(self, other: Node | float) -> Node:
        return self._combine("Sub", other)

    def __mul__(self, other: Node | float) -> Node:
        return self._combine("Mul", other)

    def __truediv__(self, other: Node | float) -> Node:
        return self._combine("Div", other)

    def __matmul__(self, other: Node) -> Node:
        return self.graph.add("MatMul", [self, other], (*self.shape[:-1], other.shape[-1]))

    def clamp_min(self, lowest: float) -> Node:
        return self._combine("Max", lowest)

    def clamp_max(self, highest: float) -> Node:
        return self._combine("Min", highest)

    def relu_(self) -> Node:
        return self._apply("Relu")

    def sigmoid(self) -> Node:
        return self._apply("Sigmoid")

    def tanh(self) -> Node:
        return self._apply("Tanh")

    def log(self) -> Node:
        return self._apply("Log")

    def sum(self, axis: int, *, keepdim: bool) -> Node:
        assert axis == -1 and keepdim
        return self.graph.add("ReduceSum", [self, self.graph.integers([-1])], (*self.shape[:-1], 1))

    def t(self) -> Node:
        return self.graph.add("Transpose", [self], self.shape[::-1])


@dataclass
class Graph(Layers):
    """Maps of a single band are held with the frames last, as the processor's kernels work along the last axis."""

    weights: dict[str, Weight] = field(default_factory=dict)
    constants: Tensors = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    inputs: dict[str, int] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    maps: dict[str, Shape] = field(default_factory=dict)

    def holding(self, tensors: Tensors) -> Graph:
        """With these values for its weights."""
        return replace(
            self, constants=self.constants | {name: tensors[name].astype(np.float32) for name in self.weights}
        )

    def add(self, operation: str, inputs: Sequence[Node], shape: Shape, name: str = "", **attributes: Any) -> Node:
        name = name or f"{operation}:{len(self.steps)}"
        self.steps.append(Step(operation, [each.name for each in inputs], name, attributes))
        if len(shape) == 4:
            self.maps[name] = shape
        return Node(self, name, shape)

    def weight(self, name: str, weight: Weight) -> Node:
        self.weights[name] = weight
        return Node(self, name, weight.shape)

    def constant(self, values: Floats) -> Node:
        self.constants[name := f"constant:{len(self.constants)}"] = values
        return Node(self, name, values.shape)

    def integers(self, values: Sequence[int]) -> Node:
        return self.constant(np.array(values, np.int64))

    def to_maps(self, rows: Node, bands: int) -> Node:
        channels = rows.shape[-1] // bands
        sizes = [0, -1, bands, channels] if bands > 1 else [0, 1, -1, channels]
        split = self.add("Reshape", [rows, self.integers(sizes)], ())
        return self.add("Transpose", [split], (1, channels, 1, bands), perm=[0, 3, 1, 2])

    def to_rows(self, maps: Node) -> Node:
        size, turned = maps.shape[1] * maps.shape[3], self.add("Transpose", [maps], (), perm=[0, 2, 3, 1])
        return self.add("Reshape", [turned, self.integers([0, -1, size])], (1, 1, size))

    def regroup(self, maps: Node, bands: int) -> Node:
        return self.to_maps(self.to_rows(maps), bands)

    def take_bands(self, maps: Node, bands: Sequence[int]) -> Node:
        turned = self.add("Transpose", [maps], (), perm=[0, 2, 3, 1])
        taken = self.add("Gather", [turned, self.integers(bands)], (), axis=2)
        return self.add("Transpose", [taken], (*maps.shape[:3], len(bands)), perm=[0, 3, 1, 2])

    def convolve(
        self, maps: Node, weight: Node, bias: Node | None, dilation: int, stride: int, onto: Node | None
    ) -> Node:
        channels, _, frames, bands = weight.shape
        order = 1 if maps.shape[3] > 1 else -1
        kernel = weight if order == 1 else self.add("Transpose", [weight], (), perm=[0, 1, 3, 2])
        result = self.add(
            "Conv",
            [maps, kernel, *([bias] if bias else [])],
            (1, channels, 1, maps.shape[3] // stride),
            pads=[frames // 2 * dilation, (bands - 1) // 2][::order] * 2,
            dilations=[dilation, 1][::order],
            strides=[1, stride][::order],
        )
        return result if onto is None else result + onto

    def affine(self, rows: Node, weight: Node, bias: Node | None) -> Node:
        return rows @ weight.t() + bias if bias else rows @ weight.t()


def trace(design: Design) -> Graph:
    """Allocates none of the weights, so it is safe for any header."""
    graph = Graph(inputs=dict(design.input_sizes))
    inputs = {name: Node(graph, name, (1, 1, size)) for name, size in graph.inputs.items()}
    for name, node in design.outputs(graph, inputs).items():
        graph.outputs.append(graph.add("Identity", [node], node.shape, name).name)
    return graph


def serialised(graph: Graph) -> bytes:
    """The ONNX file of a graph that holds its weights."""
    shapes: dict[str, list[int | str]] = {name: ["examples", "frames", size] for name, size in graph.inputs.items()}
    # ONNX Runtime fuses steps only between maps that it knows to be of one size, and cannot tell after a dilation.
    maps: dict[str, list[int | str]] = {
        name: ["examples", channels, "frames", bands] if bands > 1 else ["examples", channels, 1, "frames"]
        for name, (_, channels, _, bands) in graph.maps.items()
    }
    return onnx_file(graph.steps, graph.constants, shapes, graph.outputs, inner_shapes=maps)

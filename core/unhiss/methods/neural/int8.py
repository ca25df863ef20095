"""A graph's convolutions in 8-bit integers, which are two to three times as fast on a processor.

Each map is rounded within a range that was measured at the end of training. ONNX Runtime finds the pattern of
rounding, convolution and rounding, and runs it as one integer operation.
"""

from collections import defaultdict

import numpy as np

from unhiss.base.arrays import Floats
from unhiss.methods.neural.onnx_graph import Graph
from unhiss.methods.onnx_file import Step

RANGES = "int8.ranges"
"""The model's tensor of the lowest and highest value of each of `rounded_maps`."""
# Seven bits: without VNNI, x86 adds pairs of products in 16 bits, which full weights would saturate.
_LARGEST_WEIGHT = 63
_MOVES = ("Transpose", "Reshape", "Gather")


def _integer_steps(graph: Graph) -> list[Step]:
    """The convolutions and sums on the way to another convolution. The last layers keep their precision."""
    needed: set[str] = set()
    steps = []
    for step in reversed(graph.steps):
        if step.output in needed and step.operation in ("Conv", "Add"):
            steps.append(step)
        if step.operation == "Conv" or (step.output in needed and step.operation in ("Add", "Relu", *_MOVES)):
            needed.update(step.inputs[: 2 if step.operation == "Add" else 1])
    return steps[::-1]


def rounded_maps(graph: Graph) -> list[str]:
    """The values that go into and come out of the integer steps, in the graph's order."""
    readers = defaultdict(list)
    for step in graph.steps:
        for name in step.inputs:
            readers[name].append(step)
    names = []
    for step in _integer_steps(graph):
        following, *others = readers[step.output]
        names += step.inputs[: 2 if step.operation == "Add" else 1]
        names.append(following.output if following.operation == "Relu" and not others else step.output)
    return list(dict.fromkeys(names))


def quantised(graph: Graph, ranges: Floats) -> Graph:
    """Of a graph that holds its weights."""
    arrays, steps = dict(graph.constants), list[Step]()
    scales = dict(zip(rounded_maps(graph), np.maximum(ranges[:, 1] - ranges[:, 0], 1e-6) / 255, strict=True))
    lowest, sources = dict(zip(scales, ranges[:, 0], strict=True)), {step.output: step for step in graph.steps}
    convolutions = {step.output for step in _integer_steps(graph) if step.operation == "Conv"}

    def rounding(name: str) -> None:
        arrays[f"{name}:scale"] = np.array(scales[name], np.float32)
        arrays[f"{name}:zero"] = np.array(np.rint(-lowest[name] / scales[name]).clip(0, 255), np.uint8)
        grid = [f"{name}:scale", f"{name}:zero"]
        steps.append(Step("QuantizeLinear", [name, *grid], f"{name}:integers", {}))
        steps.append(Step("DequantizeLinear", [f"{name}:integers", *grid], f"{name}:rounded", {}))

    def stored(name: str, values: Floats, scale: Floats, kind: type[np.integer]) -> str:
        limits = np.iinfo(kind)
        integers = np.rint(values / scale.reshape(-1, *[1] * (values.ndim - 1)).astype(np.float64))
        arrays[f"{name}:integers"] = integers.clip(limits.min, limits.max).astype(kind)
        arrays[f"{name}:scale"], arrays[f"{name}:zero"] = scale.astype(np.float32), np.zeros(len(scale), kind)
        parts = [f"{name}:{part}" for part in ("integers", "scale", "zero")]
        steps.append(Step("DequantizeLinear", parts, f"{name}:rounded", {"axis": 0}))
        return f"{name}:rounded"

    for name in scales:
        if name in arrays:
            rounding(name)
    for step in graph.steps:
        inputs = [f"{name}:rounded" if name in scales else name for name in step.inputs]
        if step.output in convolutions:
            maps, kernel, *bias = step.inputs
            turn = sources.get(kernel)
            weight = arrays[turn.inputs[0]].transpose(turn.attributes["perm"]) if turn else arrays[kernel]
            scale = np.maximum(np.abs(weight).max(axis=(1, 2, 3)), 1e-6) / _LARGEST_WEIGHT
            inputs[1] = stored(kernel, weight, scale, np.int8)
            inputs[2:] = [stored(name, arrays[name], scale * scales[maps], np.int32) for name in bias]
        steps.append(step._replace(inputs=inputs))
        if step.output in scales:
            rounding(step.output)
    return Graph(graph.weights, arrays, steps, graph.inputs, graph.outputs)

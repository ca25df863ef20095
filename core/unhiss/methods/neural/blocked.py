"""Rewriting a graph, with the same results, so that ONNX Runtime's blocked layout of maps lasts through its stacks.

Each change of layout, and each step that is not fused into a convolution, is one more pass over maps that fit no cache.
"""

from collections import defaultdict
from dataclasses import replace

from unhiss.methods.neural.onnx_graph import Graph
from unhiss.methods.onnx_file import Step


def for_blocked_layout(graph: Graph) -> Graph:
    """Of a graph that holds its weights."""
    return _blocked_after_offsets(_without_doubling(graph))


def _blocked_after_offsets(graph: Graph) -> Graph:
    """Adding weights leaves the layout, and so does every sum with the result. A pool of one place returns to it."""
    steps = []
    for step in graph.steps:
        if step.operation == "Add" and step.output in graph.maps and step.inputs[1] in graph.weights:
            plain = f"{step.output}:plain"
            steps += [step._replace(output=plain), Step("MaxPool", [plain], step.output, {"kernel_shape": [1, 1]})]
        else:
            steps.append(step)
    return replace(graph, steps=steps)


def _without_doubling(graph: Graph) -> Graph:
    """Where a gate is doubled and its product goes only into a convolution, that one's weights are doubled instead."""
    readers = defaultdict[str, list[Step]](list)
    for step in graph.steps:
        for name in dict.fromkeys(step.inputs):
            readers[name].append(step)
    constants, halves = dict(graph.constants), {}
    for step in graph.steps:
        match step, readers[step.output]:
            case Step("Add", [half, other]), [Step("Mul", _, product)] if half == other:
                match readers[product]:
                    case [Step("Conv", [_, kernel, *_])] if kernel in constants:
                        constants[kernel], halves[step.output] = 2 * constants[kernel], half
    steps = [
        step._replace(inputs=[halves.get(name, name) for name in step.inputs])
        for step in graph.steps
        if step.output not in halves
    ]
    return replace(graph, constants=constants, steps=steps)

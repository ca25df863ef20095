"""A design with weights that can be trained, and what the training loop needs to know of its task."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from unhiss.base.arrays import Floats, Tensors
from unhiss.methods.neural.layers import Design, Weight
from unhiss.methods.neural.onnx_graph import trace
from unhiss.training.neural.devices import has_bfloat16
from unhiss.training.neural.torch_layers import TorchLayers
from unhiss.training.scenes.maker import Scene

Batch = dict[str, Tensor]


class Task(Protocol):
    """A `torch.nn.Module`, so that its constants can move to the device."""

    @property
    def design(self) -> Design: ...

    def example(self, scene: Scene) -> Tensors:
        """The inputs and targets of one scene. Stacked, these make a batch."""

    def loss(self, outputs: Batch, batch: Batch) -> Tensor:
        """A mean over the examples, so that a batch can be worked on in parts."""

    def to(self, device: torch.device) -> object: ...


def first_weights(design: Design, seed: int) -> Tensors:
    rng = np.random.default_rng(seed)

    def drawn(weight: Weight) -> Floats:
        return (2 * rng.random(weight.shape, np.float32) - 1) * np.float32(weight.bound or 0)

    return {name: drawn(weight) for name, weight in trace(design).weights.items()}


def grown(smaller: Tensors, fresh: Tensors) -> Tensors:
    """Fresh weights that compute what those of a narrower or shallower network do. Its units ignore the new ones."""
    tensors = {name: tensor.copy() for name, tensor in fresh.items()}
    for name in smaller.keys() & fresh:
        tensors[name][: len(smaller[name])] = 0
        tensors[name][tuple(map(slice, smaller[name].shape))] = smaller[name]
    return tensors


class Network:
    def __init__(self, task: Task, tensors: Tensors, device: torch.device, *, reduced_precision: bool) -> None:
        self.task, self.device = task, device
        self._reduced = reduced_precision and has_bfloat16(device)
        self.weights: dict[str, Tensor] = {}
        for name, weight in trace(task.design).weights.items():
            layout = torch.channels_last if len(weight.shape) == 4 else torch.contiguous_format
            tensor = torch.tensor(tensors[name], dtype=torch.float32).to(device, memory_format=layout)
            self.weights[name] = tensor.requires_grad_(weight.bound is not None)

    def parameters(self) -> list[Tensor]:
        return [each for each in self.weights.values() if each.requires_grad]

    def outputs(self, inputs: Batch) -> Batch:
        return self.task.design.outputs(TorchLayers(self.weights, self.device, bfloat16=self._reduced), inputs)

    def loss(self, batch: Batch) -> Tensor:
        batch = {name: tensor.to(self.device) for name, tensor in batch.items()}
        return self.task.loss(self.outputs(batch), batch)

    def snapshot(self) -> dict[str, Tensor]:
        return {name: each.detach().cpu().clone() for name, each in self.weights.items()}

    @torch.no_grad()
    def restore(self, snapshot: Mapping[str, Tensor]) -> None:
        for name, each in self.weights.items():
            each.copy_(snapshot[name])

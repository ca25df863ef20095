"""What the training loop and the audio path need of a network."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import Tensor, nn

from unhiss.arrays import Floats, Tensors
from unhiss.methods.interface import Device, Shapes
from unhiss.methods.neural.batcher import Batcher
from unhiss.methods.neural.settings import NeuralSettings
from unhiss.methods.torch_runtime import has_bfloat16, no_denormals, pick_device
from unhiss.training.scenes import Scene

Batch = dict[str, Tensor]


class Network(nn.Module, ABC):
    context_seconds: float

    def __init__(self, settings: NeuralSettings, bins: int) -> None:
        super().__init__()
        self.bins, self._precision = bins, settings.precision
        self.batcher: Batcher | None = None

    @abstractmethod
    def example(self, scene: Scene) -> Tensors:
        """The inputs and targets of one scene. Stacked, these make a batch."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """A mean over the examples, so that a batch can be worked on in parts."""

    @abstractmethod
    def inputs(self, magnitude: Floats) -> Floats:
        """(frames, bins) to (frames, ...), on the processor."""

    @abstractmethod
    def gains(self, inputs: list[Tensor]) -> list[Tensor]:
        """For several recordings at once, just as for each alone."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def loss_of(self, batch: Batch) -> Tensor:
        """Of a batch that is still in the processor's memory."""
        return self.loss({name: tensor.to(self.device, non_blocking=True) for name, tensor in batch.items()})

    def reduced_precision(self) -> AbstractContextManager[None]:
        wanted = self._precision == "auto" and has_bfloat16(self.device)
        context: AbstractContextManager[None] = torch.autocast(self.device.type, torch.bfloat16, enabled=wanted)
        return context

    def gain(self, magnitude: Floats) -> Floats:
        present = magnitude.shape[1]
        inputs = self.inputs(
            np.pad(magnitude, ((0, 0), (0, self.bins - present))) if present < self.bins else magnitude
        )
        return (self.batcher(inputs) if self.batcher else self.infer([inputs])[0])[:, :present]

    def infer(self, inputs: list[Floats]) -> list[Floats]:
        with torch.inference_mode(), no_denormals():
            return [each.cpu().numpy() for each in self.gains([torch.from_numpy(x).to(self.device) for x in inputs])]

    def shapes(self) -> Shapes:
        return {name: tuple(tensor.shape) for name, tensor in self.state_dict().items()}

    def tensors(self) -> Tensors:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def take(self, tensors: Tensors) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})

    def ready(self, tensors: Tensors, device: Device) -> "Network":
        self.take(tensors)
        self.to(pick_device(device)).eval()
        # On a processor, threads do better side by side.
        self.batcher = Batcher(self.infer) if self.device.type == "cuda" else None
        return self

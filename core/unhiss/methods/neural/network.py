"""What the training loop and the audio path need of a network."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import Tensor, nn

from unhiss.arrays import Floats, Tensors
from unhiss.methods.interface import Shapes
from unhiss.methods.neural.settings import NeuralSettings
from unhiss.methods.torch_runtime import has_bfloat16, no_denormals
from unhiss.training.scenes import Scene

Batch = dict[str, Tensor]


class Network(nn.Module, ABC):
    context_seconds: float

    def __init__(self, settings: NeuralSettings, bins: int) -> None:
        super().__init__()
        self.bins, self._precision = bins, settings.precision

    @abstractmethod
    def example(self, scene: Scene) -> Tensors:
        """The inputs and targets of one scene. Stacked, these make a batch."""

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor: ...

    @abstractmethod
    def estimate_gain(self, magnitude: Floats) -> Floats:
        """(frames, bins) to the same."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def reduced_precision(self) -> AbstractContextManager[None]:
        wanted = self._precision == "auto" and has_bfloat16(self.device)
        context: AbstractContextManager[None] = torch.autocast(self.device.type, torch.bfloat16, enabled=wanted)
        return context

    def gain(self, magnitude: Floats) -> Floats:
        present = magnitude.shape[1]
        with torch.inference_mode(), no_denormals():
            whole = np.pad(magnitude, ((0, 0), (0, self.bins - present))) if present < self.bins else magnitude
            return self.estimate_gain(whole)[:, :present]

    def shapes(self) -> Shapes:
        return {name: tuple(tensor.shape) for name, tensor in self.state_dict().items()}

    def tensors(self) -> Tensors:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def take(self, tensors: Tensors) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})

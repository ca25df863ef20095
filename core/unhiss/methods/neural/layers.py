"""The few operations that networks are written in, so that each is defined once.

Training carries them out in torch, and cleaning as an ONNX graph. Values also have the arithmetic operators and
those of torch's methods that `onnx_graph.Node` lists. "Rows" are (examples, frames, values), and "maps" are
(examples, channels, frames, bands).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from unhiss.base.arrays import Floats

Value = Any
"""A torch tensor, or a node of an ONNX graph."""


@dataclass(frozen=True)
class Weight:
    shape: tuple[int, ...]
    bound: float | None
    """It starts evenly spread between plus and minus this. None: gradients do not change it."""


class Layers(ABC):
    @abstractmethod
    def weight(self, name: str, weight: Weight) -> Value: ...

    @abstractmethod
    def constant(self, values: Floats) -> Value: ...

    @abstractmethod
    def to_maps(self, rows: Value, bands: int) -> Value:
        """The values of a row go to its bands in turn."""

    @abstractmethod
    def to_rows(self, maps: Value) -> Value: ...

    @abstractmethod
    def take_bands(self, maps: Value, bands: Sequence[int]) -> Value: ...

    @abstractmethod
    def convolve(
        self, maps: Value, weight: Value, bias: Value | None, dilation: int, stride: int, onto: Value | None
    ) -> Value:
        """Padded with zeros so that no frame is lost. `dilation` is along the frames, and `stride` along the bands."""

    @abstractmethod
    def affine(self, rows: Value, weight: Value, bias: Value | None) -> Value: ...

    @abstractmethod
    def regroup(self, maps: Value, bands: int) -> Value:
        """Trade neighbouring bands for channels, or back: the maps of the same rows on another number of bands."""

    def _weights(self, name: str, shape: tuple[int, ...], bias: bool, silent: bool) -> tuple[Value, Value | None]:
        bound = 0 if silent else math.prod(shape[1:]) ** -0.5
        weight = self.weight(f"{name}.weight", Weight(shape, bound))
        return weight, self.weight(f"{name}.bias", Weight(shape[:1], bound)) if bias else None

    def conv(
        self,
        name: str,
        maps: Value,
        channels: int,
        kernel: tuple[int, int] = (1, 1),
        *,
        dilation: int = 1,
        stride: int = 1,
        bias: bool = True,
        silent: bool = False,
        onto: Value | None = None,
    ) -> Value:
        """A `silent` layer starts at zero, so adding it changes nothing yet. The result is added `onto` those maps."""
        weight, offsets = self._weights(name, (channels, maps.shape[1], *kernel), bias, silent)
        return self.convolve(maps, weight, offsets, dilation, stride, onto)

    def band_offsets(self, name: str, maps: Value) -> Value:
        """A weight for each channel and band of the maps, which tells shared weights where they are."""
        return self.weight(name, Weight((1, maps.shape[1], 1, maps.shape[3]), 0.17))

    def linear(self, name: str, rows: Value, size: int, *, bias: bool = True) -> Value:
        return self.affine(rows, *self._weights(name, (size, rows.shape[-1]), bias, silent=False))


class Design(Protocol):
    """A network, without its weights."""

    @property
    def input_sizes(self) -> Mapping[str, int]:
        """The values in a row of each input."""

    def outputs(self, layers: Layers, inputs: Mapping[str, Value]) -> dict[str, Value]:
        """Rows to rows."""

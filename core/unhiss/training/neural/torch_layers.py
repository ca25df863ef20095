"""A network's design, carried out in torch."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, linear

from unhiss.base.arrays import Floats
from unhiss.methods.neural.layers import Layers, Weight
from unhiss.training.neural.replay import constant_on


class TorchLayers(Layers):
    """Maps are held with the channels last, so that turning them into rows and back copies nothing.

    With `bfloat16`, the layers and the maps have that precision. Rows, and so the outputs, never do.
    """

    def __init__(self, weights: Mapping[str, Tensor], device: torch.device, *, bfloat16: bool) -> None:
        self._tensors, self._device = weights, device
        self._precision = partial(torch.autocast, device.type, torch.bfloat16, enabled=bfloat16)

    def weight(self, name: str, weight: Weight) -> Tensor:
        return self._tensors[name]

    def constant(self, values: Floats) -> Tensor:
        return constant_on(self._device, values)

    def to_maps(self, rows: Tensor, bands: int) -> Tensor:
        maps: Tensor = rows.unflatten(2, (bands, -1)).permute(0, 3, 1, 2)
        return maps

    def to_rows(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 2, 3, 1).flatten(2).float()

    def regroup(self, maps: Tensor, bands: int) -> Tensor:
        return self.to_maps(maps.permute(0, 2, 3, 1).flatten(2), bands)

    def band_offsets(self, name: str, maps: Tensor) -> Tensor:
        offsets: Tensor = super().band_offsets(name, maps)
        return offsets.to(maps.dtype)

    def take_bands(self, maps: Tensor, bands: Sequence[int]) -> Tensor:
        indices = constant_on(self._device, np.array(bands))
        return maps.permute(0, 2, 3, 1).index_select(2, indices).permute(0, 3, 1, 2)

    def convolve(
        self, maps: Tensor, weight: Tensor, bias: Tensor | None, dilation: int, stride: int, onto: Tensor | None
    ) -> Tensor:
        frames, bands = weight.shape[2:]
        reach = frames // 2 * dilation
        with self._precision():
            if frames == bands == 1:  # A matrix product is faster.
                result = linear(maps.permute(0, 2, 3, 1), weight.flatten(1), bias).permute(0, 3, 1, 2)
            elif maps.shape[3] == 1:  # The processor's kernels work along the last axis, so the frames go there.
                turned = conv2d(maps.transpose(2, 3), weight.transpose(2, 3), bias, 1, (0, reach), (1, dilation))
                result = turned.transpose(2, 3)
            else:
                result = conv2d(maps, weight, bias, (1, stride), (reach, (bands - 1) // 2), (dilation, 1))
        return result if onto is None else onto + result

    def affine(self, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        with self._precision():
            return linear(rows, weight, bias).float()

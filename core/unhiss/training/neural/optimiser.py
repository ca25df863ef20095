"""Muon (Jordan et al., 2024) for weight matrices, and AdamW for the rest.

torch's own Muon takes no convolution kernels, and works in bfloat16, which is slow on many processors.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.95
_LARGEST_SIDE = 128  # Larger matrices cost more to orthogonalise than the step gains, and get AdamW.
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAM_RMS = 0.2  # Gives Muon's steps the size of Adam's, so that one learning rate serves both.


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values moved near to one."""
    tall = matrix.shape[0] > matrix.shape[1]
    x: Tensor = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if tall else x


class Optimiser:
    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        self._decay, self._momenta = weight_decay, dict[Tensor, Tensor]()
        self._others: list[Tensor] = []
        for each in parameters:
            if (
                each.ndim > 1
                and 8 <= min(len(each), each[0].numel()) <= _LARGEST_SIDE
                and each.numel() <= _LARGEST_SIDE * 512
            ):
                self._momenta[each] = torch.zeros_like(each)
            else:
                self._others.append(each)
        self._adam = torch.optim.AdamW(self._others, betas=(0.9, 0.98), weight_decay=0, fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for weight, momentum in self._momenta.items():
            assert weight.grad is not None
            ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            size = rate * _ADAM_RMS * max(ahead.shape) ** 0.5
            weight.mul_(1 - rate * self._decay).sub_(orthogonalised(ahead).reshape(weight.shape), alpha=size)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()

    def state(self) -> dict[str, Tensor]:
        adam = {
            f"adam.{index}.{key}": value
            for index, entry in self._adam.state_dict()["state"].items()
            for key, value in entry.items()
        }
        return adam | {f"muon.{index}": momentum for index, momentum in enumerate(self._momenta.values())}

    def restore(self, state: dict[str, Tensor]) -> None:
        for index, momentum in enumerate(self._momenta.values()):
            momentum.copy_(state[f"muon.{index}"])
        # The fused step needs moments that are laid out in memory as their parameter is.
        entries = {
            index: {"step": state[f"adam.{index}.step"]}
            | {key: torch.empty_like(each).copy_(state[f"adam.{index}.{key}"]) for key in ("exp_avg", "exp_avg_sq")}
            for index, each in enumerate(self._others)
        }
        self._adam.load_state_dict(self._adam.state_dict() | {"state": entries})

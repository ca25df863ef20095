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


def orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices, with all their singular values moved near to one."""
    tall = matrices.shape[1] > matrices.shape[2]
    x: Tensor = (matrices.mT if tall else matrices) / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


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
        self._alike: dict[torch.Size, list[Tensor]] = {}
        for each in self._momenta:
            self._alike.setdefault(each.shape, []).append(each)
        on_gpu = self._others[0].is_cuda
        self._adam = torch.optim.AdamW(self._others, betas=(0.9, 0.98), weight_decay=0, fused=True, capturable=on_gpu)

    @torch.no_grad()
    def step(self, rate: Tensor | float) -> None:
        kept = 1 - rate * self._decay
        for weights in self._alike.values():
            ahead = torch.stack([self._ahead(each) for each in weights]).flatten(2)
            changes = orthogonalised(ahead) * (rate * (_ADAM_RMS * max(ahead.shape[1:]) ** 0.5))
            for weight, change in zip(weights, changes, strict=True):
                weight.mul_(kept).sub_(change.reshape(weight.shape))
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()

    def _ahead(self, weight: Tensor) -> Tensor:
        """Nesterov's momentum."""
        assert weight.grad is not None
        return weight.grad.lerp(self._momenta[weight].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)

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

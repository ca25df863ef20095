"""Plain NMF under the Kullback-Leibler divergence."""

from collections.abc import Callable

import torch
from torch import Tensor

FLOOR = 1e-12  # Keeps quotients finite, and factors away from zero, which a multiplicative update cannot leave.
BLOCK_FRAMES = 256  # So that a block's matrices stay in the processor's cache through all of its iterations.
_SMALLEST_PART_FRAMES = 128
_PART_WEIGHT = 0.8  # Of the newest part in W. The rest is remembered from the parts before it.
_MOMENTUM = 0.85  # A whole extrapolation overshoots while W moves.


def divergence(v: Tensor, approximation: Tensor) -> float:
    """Equation 2."""
    v, approximation = v.double(), approximation.double()
    return float((torch.xlogy(v, v / approximation.clamp_min(FLOOR)) - v + approximation).sum())


def quotient(v: Tensor, h: Tensor, w: Tensor) -> Tensor:
    """V / WH, which every update starts from."""
    approximation = (h @ w).clamp_min_(FLOOR)
    return torch.div(v, approximation, out=approximation)


def extrapolated(current: Tensor, previous: Tensor, stride: float = 2) -> Tensor:
    """Repeat the last step's factor, up to `stride`. That gets as far in about a quarter of the steps."""
    return (current / previous).clamp_(1 / stride, stride).mul_(current)


def in_blocks(frames: Tensor) -> list[slice]:
    size = BLOCK_FRAMES if frames.device.type == "cpu" else len(frames)
    return [slice(start, start + size) for start in range(0, len(frames), size)]


def even_activations(v: Tensor, w: Tensor) -> Tensor:
    """A start that gives each frame its own sum, so that nothing depends on level."""
    return (v.sum(1, keepdim=True) / w.sum()).clamp_min(FLOOR).repeat(1, len(w))


def iterate(h: Tensor, step: Callable[[Tensor], Tensor], iterations: int, *, accelerate: bool = True) -> Tensor:
    """Apply a multiplicative update, each time from the extrapolated point."""
    ahead = h
    for iteration in range(iterations):
        previous, h = h, step(ahead).clamp_min_(FLOOR)
        ahead = extrapolated(h, previous, 1.5) if accelerate and iteration else h
    return h


def find_activations(v: Tensor, w: Tensor, iterations: int, *, accelerate: bool = True) -> Tensor:
    """H for fixed bases."""
    scaled = (w / w.sum(1, keepdim=True).clamp_min(FLOOR)).T.contiguous()

    def solve(block: Tensor) -> Tensor:
        def step(h: Tensor) -> Tensor:
            return (quotient(block, h, w) @ scaled).mul_(h)  # Equation 3.

        return iterate(even_activations(block, w), step, iterations, accelerate=accelerate)

    return torch.cat([solve(v[block]) for block in in_blocks(v)])


def factorise(
    v: Tensor,
    bases: int,
    iterations: int,
    generator: torch.Generator,
    tick: Callable[[], None] = lambda: None,
    parts: int = 32,
) -> tuple[Tensor, Tensor]:
    """H and W, from positive random numbers. Each basis sums to one.

    W moves after each random part of the frames (stepwise EM: Cappé and Moulines, 2009), not once an iteration.
    """
    w = (0.1 + torch.rand(bases, v.shape[1], generator=generator)).to(v.device) * v.mean(0).clamp_min(FLOOR)
    w /= w.sum(1, keepdim=True)
    order = torch.randperm(len(v), generator=generator).to(v.device)
    shuffled = v[order]
    h = even_activations(shuffled, w) * (0.5 + torch.rand(len(v), bases, generator=generator)).to(v.device)
    ahead, credit = h.clone(), torch.zeros_like(w)
    parts = min(parts, max(1, len(v) // _SMALLEST_PART_FRAMES))
    split = [each.tensor_split(parts) for each in (shuffled, h, ahead)]
    for iteration in range(iterations):
        for part_v, part_h, part_ahead in zip(*split, strict=True):
            # Equation 3, for H and then for W.
            updated = (quotient(part_v, part_ahead, w) @ w.T).mul_(part_ahead).clamp_min_(FLOOR)
            credit.lerp_((updated.T @ quotient(part_v, updated, w)).mul_(w), _PART_WEIGHT).clamp_min_(FLOOR)
            w = credit / credit.sum(1, keepdim=True)
            part_ahead.copy_(updated.lerp(extrapolated(updated, part_h), _MOMENTUM) if iteration else updated)
            part_h.copy_(updated)
        tick()
    return h[order.argsort()], w


def normalised(h: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    sums = w.sum(1)
    return h * sums, w / sums[:, None]

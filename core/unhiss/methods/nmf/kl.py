"""Plain NMF under the Kullback-Leibler divergence."""

from collections.abc import Callable

import torch
from torch import Tensor

FLOOR = 1e-12  # Keeps quotients finite, and factors away from zero, which a multiplicative update cannot leave.
BLOCK_FRAMES = 256  # So that a block's matrices stay in the processor's cache through all of its iterations.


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
    v: Tensor, bases: int, iterations: int, generator: torch.Generator, tick: Callable[[], None] = lambda: None
) -> tuple[Tensor, Tensor]:
    """H and W, from positive random numbers. Each basis sums to one."""
    w = (0.1 + torch.rand(bases, v.shape[1], generator=generator)).to(v.device) * v.mean(0).clamp_min(FLOOR)
    w /= w.sum(1, keepdim=True)
    h = even_activations(v, w) * (0.5 + torch.rand(len(v), bases, generator=generator)).to(v.device)
    h_ahead, w_ahead = h.clone(), w
    for iteration in range(iterations):
        scaled = (w_ahead / w_ahead.sum(1, keepdim=True)).T.contiguous()
        numerator = torch.zeros_like(w)
        for block in in_blocks(v):
            # Equation 3, for H and then for W.
            updated = (quotient(v[block], h_ahead[block], w_ahead) @ scaled).mul_(h_ahead[block]).clamp_min_(FLOOR)
            numerator.addmm_(updated.T, quotient(v[block], updated, w_ahead))
            h_ahead[block] = extrapolated(updated, h[block]) if iteration else updated
            h[block] = updated
        previous, w = w, (w_ahead * numerator / h.sum(0)[:, None]).clamp_min_(FLOOR)
        w_ahead = extrapolated(w, previous) if iteration else w
        tick()
    return normalised(h, w)


def normalised(h: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    sums = w.sum(1)
    return h * sums, w / sums[:, None]

"""Plain NMF under the Kullback-Leibler divergence."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from unhiss.base.arrays import Floats

FLOOR = 1e-12  # Keeps quotients finite, and factors away from zero, which a multiplicative update cannot leave.
BLOCK_FRAMES = 256  # So that a block's matrices stay in the processor's cache through all of its iterations.
_SMALLEST_PART_FRAMES = 128
_PART_WEIGHT = 0.8  # Of the newest part in W. The rest is remembered from the parts before it.
_MOMENTUM = 0.85  # A whole extrapolation overshoots while W moves.


def floored(values: Floats) -> Floats:
    """In place."""
    return np.maximum(values, FLOOR, out=values)


def divergence(v: Floats, approximation: Floats) -> float:
    """Equation 2."""
    v, approximation = v.astype(np.float64), approximation.astype(np.float64)
    ratio = np.where(v > 0, v, 1) / np.maximum(approximation, FLOOR)
    return float((v * np.log(ratio) - v + approximation).sum())


def quotient(v: Floats, h: Floats, w: Floats) -> Floats:
    """V / WH, which every update starts from."""
    approximation = floored(h @ w)
    return np.divide(v, approximation, out=approximation)


def extrapolated(current: Floats, previous: Floats, stride: float = 2) -> Floats:
    """Repeat the last step's factor, up to `stride`. That gets as far in about a quarter of the steps."""
    ahead: Floats = (current / previous).clip(1 / stride, stride) * current
    return ahead


def in_blocks(frames: Floats) -> list[slice]:
    return [slice(start, start + BLOCK_FRAMES) for start in range(0, len(frames), BLOCK_FRAMES)]


def even_activations(v: Floats, w: Floats) -> Floats:
    """A start that gives each frame its own sum, so that nothing depends on level."""
    return floored(v.sum(1, keepdims=True) / w.sum()).repeat(len(w), 1)


def iterate(h: Floats, step: Callable[[Floats], Floats], iterations: int, *, accelerate: bool = True) -> Floats:
    """Apply a multiplicative update, each time from the extrapolated point."""
    ahead = h
    for iteration in range(iterations):
        previous, h = h, floored(step(ahead))
        ahead = extrapolated(h, previous, 1.5) if accelerate and iteration else h
    return h


def find_activations(v: Floats, w: Floats, iterations: int, *, accelerate: bool = True) -> Floats:
    """H for fixed bases."""
    scaled = np.ascontiguousarray((w / floored(w.sum(1, keepdims=True))).T)

    def solve(block: Floats) -> Floats:
        def step(h: Floats) -> Floats:
            updated: Floats = quotient(block, h, w) @ scaled * h  # Equation 3.
            return updated

        return iterate(even_activations(block, w), step, iterations, accelerate=accelerate)

    return np.concatenate([solve(v[block]) for block in in_blocks(v)])


def factorise(
    v: Floats, bases: int, iterations: int, rng: Generator, tick: Callable[[], None] = lambda: None, parts: int = 32
) -> tuple[Floats, Floats]:
    """H and W, from positive random numbers. Each basis sums to one.

    W moves after each random part of the frames (stepwise EM: Cappé and Moulines, 2009), not once an iteration.
    """
    w = (0.1 + rng.random((bases, v.shape[1]), np.float32)) * floored(v.mean(0))
    w /= w.sum(1, keepdims=True)
    order = rng.permutation(len(v))
    shuffled = v[order]
    h = even_activations(shuffled, w) * (0.5 + rng.random((len(v), bases), np.float32))
    ahead, credit = h.copy(), np.zeros_like(w)
    parts = min(parts, max(1, len(v) // _SMALLEST_PART_FRAMES))
    split = [np.array_split(each, parts) for each in (shuffled, h, ahead)]
    for iteration in range(iterations):
        for part_v, part_h, part_ahead in zip(*split, strict=True):
            # Equation 3, for H and then for W.
            updated = floored(quotient(part_v, part_ahead, w) @ w.T * part_ahead)
            credit += _PART_WEIGHT * (updated.T @ quotient(part_v, updated, w) * w - credit)
            w = floored(credit) / credit.sum(1, keepdims=True)
            part_ahead[:] = updated + _MOMENTUM * (extrapolated(updated, part_h) - updated) if iteration else updated
            part_h[:] = updated
        tick()
    return h[order.argsort()], w


def normalised(h: Floats, w: Floats) -> tuple[Floats, Floats]:
    sums = w.sum(1)
    return h * sums, w / sums[:, None]

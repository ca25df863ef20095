"""Gaussian mixtures with diagonal covariance, with every sum over frames or components as a matrix product."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

_VARIANCE_FLOOR = 1e-3  # Of the overall variance: a component must not collapse on a few frames.
_EMPTY = 1e-6  # Frames that a component must explain for its statistics to mean anything.
_KMEANS_ITERATIONS = 10
_EM_ITERATIONS = 30
_EM_TOLERANCE = 1e-4  # Log-likelihood per frame and dimension.


@dataclass(frozen=True)
class Gmm:
    weights: Tensor  # (components,)
    means: Tensor  # (components, dimensions)
    variances: Tensor  # (components, dimensions)

    @cached_property
    def precisions(self) -> Tensor:
        return self.variances.reciprocal()

    @cached_property
    def weighted_means(self) -> Tensor:
        return self.means * self.precisions

    @cached_property
    def _constants(self) -> Tensor:
        spread = (self.means * self.weighted_means + (2 * math.pi * self.variances).log()).sum(1)
        return self.weights.log() - 0.5 * spread

    def log_joint(self, x: Tensor) -> Tensor:
        """ln m_i N(x | μ_i, Σ_i), the terms of equation 8: (frames, components)."""
        return torch.addmm(self._constants, x, self.weighted_means.T).addmm_(x * x, self.precisions.T, alpha=-0.5)

    def log_likelihood(self, x: Tensor) -> Tensor:
        """Equation 9."""
        return self.log_joint(x).logsumexp(1).sum()

    def posteriors(self, x: Tensor) -> Tensor:
        """Equation 11."""
        return self.log_joint(x).softmax(1)

    def gradient_parts(self, x: Tensor, posteriors: Tensor) -> tuple[Tensor, Tensor]:
        """A and B, where A - B is the gradient at x of equation 12. Equations 14 to 18 multiply them by H or W."""
        return posteriors @ self.weighted_means, (posteriors @ self.precisions).mul_(x)

    def first(self, dimensions: int) -> "Gmm":
        """The marginal distribution of the first dimensions."""
        return Gmm(self.weights, self.means[:, :dimensions], self.variances[:, :dimensions])


def maximise(x: Tensor, posteriors: Tensor) -> Gmm:
    """Equation 19. A component that explains nothing becomes a copy of the whole distribution."""
    centre = x.mean(0)
    centred = x - centre  # Or the variances would be small differences of large numbers.
    squares = centred * centred
    overall = squares.mean(0)
    counts = posteriors.sum(0)[:, None] + _EMPTY
    offsets = posteriors.T @ centred / counts
    variances = (posteriors.T @ squares + _EMPTY * overall) / counts - offsets**2
    # The second term is for bins that the training audio leaves empty.
    floor = _VARIANCE_FLOOR * overall + 1e-7 * (overall.mean() + (centre**2).mean())
    return Gmm(counts[:, 0] / counts.sum(), centre + offsets, torch.maximum(variances, floor))


def run_em(x: Tensor, gmm: Gmm) -> Gmm:
    previous = -math.inf
    for _ in range(_EM_ITERATIONS):
        joint = gmm.log_joint(x)
        gmm = maximise(x, joint.softmax(1))
        likelihood = float(joint.logsumexp(1).mean()) / x.shape[1]
        if likelihood - previous < _EM_TOLERANCE:
            break
        previous = likelihood
    return gmm


def fit(x: Tensor, components: int, generator: torch.Generator) -> Gmm:
    """k-means, then EM."""
    starts = torch.randperm(max(len(x), components), generator=generator)[:components] % len(x)
    means = x[starts.to(x.device)]
    for _ in range(_KMEANS_ITERATIONS):
        nearest = torch.addmm(-0.5 * (means**2).sum(1), x, means.T).argmax(1)
        members = torch.nn.functional.one_hot(nearest, components).to(x.dtype)
        counts = members.sum(0)[:, None]
        means = torch.where(counts > 0, members.T @ x / counts.clamp_min(1), means)
    return run_em(x, maximise(x, members))

"""Gaussian mixtures with diagonal covariance, with every sum over frames or components as a matrix product."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unhiss.base.arrays import Floats

_VARIANCE_FLOOR = 1e-3  # Of the overall variance: a component must not collapse on a few frames.
_EMPTY = 1e-6  # Frames that a component must explain for its statistics to mean anything.
_KMEANS_ITERATIONS = 10
_EM_ITERATIONS = 30
_EM_TOLERANCE = 1e-4  # Log-likelihood per frame and dimension.
_LOWEST_EXPONENT = -40  # Keeps posteriors out of denormal numbers, which are slow.


def _shares(log_joint: Floats) -> tuple[Floats, Floats]:
    """Each component's share of each frame, and each frame's log-likelihood (equation 9)."""
    highest = log_joint.max(1, keepdims=True)
    joint = np.exp(np.maximum(log_joint - highest, _LOWEST_EXPONENT))
    total = joint.sum(1, keepdims=True)
    return joint / total, highest + np.log(total)


@dataclass(frozen=True)
class Gmm:
    weights: Floats  # (components,)
    means: Floats  # (components, dimensions)
    variances: Floats  # (components, dimensions)

    @cached_property
    def precisions(self) -> Floats:
        return 1 / self.variances

    @cached_property
    def weighted_means(self) -> Floats:
        return self.means * self.precisions

    @cached_property
    def _constants(self) -> Floats:
        spread = (self.means * self.weighted_means + np.log(2 * math.pi * self.variances)).sum(1)
        constants: Floats = np.log(self.weights) - 0.5 * spread
        return constants

    def log_joint(self, x: Floats) -> Floats:
        """ln m_i N(x | μ_i, Σ_i), the terms of equation 8: (frames, components)."""
        terms: Floats = self._constants + x @ self.weighted_means.T - 0.5 * ((x * x) @ self.precisions.T)
        return terms

    def posteriors(self, x: Floats) -> Floats:
        """Equation 11."""
        return _shares(self.log_joint(x))[0]

    def gradient_parts(self, x: Floats, posteriors: Floats) -> tuple[Floats, Floats]:
        """A and B, where A - B is the gradient at x of equation 12. Equations 14 to 18 multiply them by H or W."""
        return posteriors @ self.weighted_means, posteriors @ self.precisions * x

    def first(self, dimensions: int) -> Gmm:
        """The marginal distribution of the first dimensions."""
        return Gmm(self.weights, self.means[:, :dimensions], self.variances[:, :dimensions])


def maximise(x: Floats, posteriors: Floats) -> Gmm:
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
    return Gmm(counts[:, 0] / counts.sum(), centre + offsets, np.maximum(variances, floor))


def run_em(x: Floats, gmm: Gmm) -> Gmm:
    previous = -math.inf
    for _ in range(_EM_ITERATIONS):
        posteriors, likelihoods = _shares(gmm.log_joint(x))
        gmm = maximise(x, posteriors)
        likelihood = float(likelihoods.mean()) / x.shape[1]
        if likelihood - previous < _EM_TOLERANCE:
            break
        previous = likelihood
    return gmm


def fit(x: Floats, components: int, rng: np.random.Generator) -> Gmm:
    """k-means, then EM."""
    means = x[rng.permutation(max(len(x), components))[:components] % len(x)]
    for _ in range(_KMEANS_ITERATIONS):
        nearest = (x @ means.T - 0.5 * (means**2).sum(1)).argmax(1)
        members = np.eye(components, dtype=x.dtype)[nearest]
        counts = members.sum(0)[:, None]
        means = np.where(counts > 0, members.T @ x / np.maximum(counts, 1), means)
    return run_em(x, maximise(x, members))

"""NMF rewarded for the likelihood of its factors under Gaussian mixtures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from unhiss.audio.level import local_mean
from unhiss.base.arrays import Floats
from unhiss.methods.nmf import gmm as mixtures
from unhiss.methods.nmf.gmm import Gmm
from unhiss.methods.nmf.kl import floored, iterate, quotient

_SMALLEST_SHARE = 1e-3  # Added to normalised activations, whose logarithm would follow them to minus infinity.


class Prior(Protocol):
    def gradient(self, h: Floats, spectra: Floats) -> tuple[Floats, Floats]:
        """The positive and the negative part of the log-likelihood's gradient at H, given HW."""


class SpectralPrior:
    """The paper's proposal: a mixture over the spectra HW."""

    def __init__(self, gmm: Gmm, w: Floats) -> None:
        self._gmm, self._w = gmm, w
        self._pull = gmm.weighted_means @ w.T

    def gradient(self, h: Floats, spectra: Floats) -> tuple[Floats, Floats]:
        posteriors = self._gmm.posteriors(spectra)
        plus = posteriors @ self._pull  # Equation 17, with the sum over bins done beforehand.
        minus = (posteriors @ self._gmm.precisions * spectra) @ self._w.T  # Equation 18.
        return plus, minus


@dataclass(frozen=True)
class AdaptedPrior:
    """A spectral prior that has settled on one Gaussian for each frame."""

    w: Floats
    precisions: Floats  # (frames, bins)
    pull: Floats  # (frames, bases)

    @classmethod
    def around(cls, gmm: Gmm, w: Floats, spectra: Floats, radius: int, adaptation: float, *, steady: bool) -> Self:
        """From a first estimate of the source's spectra, within `radius` of each frame."""
        posteriors, live = gmm.posteriors(spectra), spectra.max(axis=1) > 1e-6
        if steady:
            posteriors = local_mean(posteriors, live, radius)
        precisions = posteriors @ gmm.precisions
        weighted_means = (1 - adaptation) * (posteriors @ gmm.weighted_means)
        weighted_means += adaptation * precisions * local_mean(spectra, live, radius)
        return cls(w, precisions, weighted_means @ w.T)

    def part(self, frames: slice) -> Self:
        return replace(self, precisions=self.precisions[frames], pull=self.pull[frames])

    def gradient(self, h: Floats, spectra: Floats) -> tuple[Floats, Floats]:
        return self.pull, (self.precisions * spectra) @ self.w.T


def log_shares(h: Floats) -> Floats:
    """What a GainPrior is over. It is never above zero."""
    shares: Floats = np.log((h / np.linalg.norm(h, axis=1, keepdims=True) + _SMALLEST_SHARE) / (1 + _SMALLEST_SHARE))
    return shares


class GainPrior:
    """Grais and Erdogan (2013): a mixture over the logarithm of the activations, normalised to unit length."""

    def __init__(self, gmm: Gmm, w: Floats) -> None:
        self._gmm = gmm

    def gradient(self, h: Floats, spectra: Floats) -> tuple[Floats, Floats]:
        length, x = np.linalg.norm(h, axis=1, keepdims=True), log_shares(h)
        shares = h / length
        # x and the means are negative, so A - B = (-B) - (-A) splits into two positive parts.
        down, up = (part / -(shares + _SMALLEST_SHARE) for part in self._gmm.gradient_parts(x, self._gmm.posteriors(x)))
        # Raising one activation lowers the share of every one: d shares / d h = (I - shares sharesᵀ) / length.
        plus = up + shares * (down * shares).sum(1, keepdims=True)
        minus = down + shares * (up * shares).sum(1, keepdims=True)
        return plus / length, minus / length


@dataclass(frozen=True)
class Term:
    """One source in equation 21."""

    w: Floats
    prior: Prior
    alpha: float
    scale: Floats
    """(frames, 1): the source's level here, over the level at which its prior was learnt."""


def regularised_activations(v: Floats, h: Floats, terms: Sequence[Term], iterations: int) -> Floats:
    """Equation 22. A term rewards alpha * scale * L(HW / scale), which grows with the level as the divergence does."""
    w = np.concatenate([term.w for term in terms])
    edges, sums = np.cumsum([len(term.w) for term in terms[:-1]]), w.sum(1)

    def step(h: Floats) -> Floats:
        parts = np.hsplit(h, edges)
        spectra = [part @ term.w for part, term in zip(parts, terms, strict=True)]
        numerator = (v / floored(np.sum(spectra, axis=0))) @ w.T  # Equation 7.
        denominator = np.tile(sums, (len(h), 1))
        columns = zip(np.hsplit(numerator, edges), np.hsplit(denominator, edges), strict=True)
        for term, part, spectrum, (above, below) in zip(terms, parts, spectra, columns, strict=True):
            if term.alpha:
                plus, minus = term.prior.gradient(part / term.scale, spectrum / term.scale)
                above += term.alpha * plus
                below += term.alpha * minus
        updated: Floats = numerator / floored(denominator) * h
        return updated

    return iterate(h, step, iterations, accelerate=False)


def joint_step(v: Floats, h: Floats, w: Floats, gmm: Gmm, alpha: float, *, full_em: bool) -> tuple[Floats, Floats, Gmm]:
    """One training iteration: SSJU, or with `full_em` TSJU."""
    posteriors = gmm.posteriors(h @ w)

    a, b = gmm.gradient_parts(h @ w, posteriors)
    numerator = h.T @ (quotient(v, h, w) + alpha * a)  # Equations 6, 7 and 14.
    denominator = h.T @ (1 + alpha * b)  # Equations 6, 7 and 15.
    w = floored(w * numerator / denominator)

    a, b = gmm.gradient_parts(h @ w, posteriors)
    numerator = (quotient(v, h, w) + alpha * a) @ w.T  # Equations 6, 7 and 17.
    denominator = (1 + alpha * b) @ w.T  # Equations 6, 7 and 18.
    h = floored(h * numerator / denominator)

    gmm = mixtures.maximise(h @ w, posteriors)
    return h, w, mixtures.run_em(h @ w, gmm) if full_em else gmm

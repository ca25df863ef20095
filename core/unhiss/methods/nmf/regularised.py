"""NMF rewarded for the likelihood of its factors under Gaussian mixtures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from unhiss.methods.nmf import gmm as mixtures
from unhiss.methods.nmf.gmm import Gmm
from unhiss.methods.nmf.kl import FLOOR, iterate, quotient

_SMALLEST_SHARE = 1e-3  # Added to normalised activations, whose logarithm would follow them to minus infinity.


class Prior(Protocol):
    def gradient(self, h: Tensor, spectra: Tensor) -> tuple[Tensor, Tensor]:
        """The positive and the negative part of the log-likelihood's gradient at H, given HW."""


class SpectralPrior:
    """The paper's proposal: a mixture over the spectra HW."""

    def __init__(self, gmm: Gmm, w: Tensor) -> None:
        self._gmm, self._w = gmm, w
        self._pull = gmm.weighted_means @ w.T

    def gradient(self, h: Tensor, spectra: Tensor) -> tuple[Tensor, Tensor]:
        posteriors = self._gmm.posteriors(spectra)
        plus = posteriors @ self._pull  # Equation 17, with the sum over bins done beforehand.
        minus = (posteriors @ self._gmm.precisions).mul_(spectra) @ self._w.T  # Equation 18.
        return plus, minus


def log_shares(h: Tensor) -> Tensor:
    """What a GainPrior is over. It is never above zero."""
    return torch.log((h / h.norm(dim=1, keepdim=True) + _SMALLEST_SHARE) / (1 + _SMALLEST_SHARE))


class GainPrior:
    """Grais and Erdogan (2013): a mixture over the logarithm of the activations, normalised to unit length."""

    def __init__(self, gmm: Gmm, w: Tensor) -> None:
        self._gmm = gmm

    def gradient(self, h: Tensor, spectra: Tensor) -> tuple[Tensor, Tensor]:
        length, x = h.norm(dim=1, keepdim=True), log_shares(h)
        shares = h / length
        # x and the means are negative, so A - B = (-B) - (-A) splits into two positive parts.
        down, up = (part / -(shares + _SMALLEST_SHARE) for part in self._gmm.gradient_parts(x, self._gmm.posteriors(x)))
        # Raising one activation lowers the share of every one: d shares / d h = (I - shares sharesᵀ) / length.
        plus = up + shares * (down * shares).sum(1, keepdim=True)
        minus = down + shares * (up * shares).sum(1, keepdim=True)
        return plus / length, minus / length


@dataclass(frozen=True)
class Term:
    """One source in equation 21."""

    w: Tensor
    prior: Prior
    alpha: float
    scale: Tensor
    """(frames, 1): the source's level here, over the level at which its prior was learnt."""


def regularised_activations(v: Tensor, h: Tensor, terms: Sequence[Term], iterations: int) -> Tensor:
    """Equation 22. A term rewards alpha * scale * L(HW / scale), which grows with the level as the divergence does."""
    w = torch.cat([term.w for term in terms])
    sizes, sums = [len(term.w) for term in terms], w.sum(1)

    def step(h: Tensor) -> Tensor:
        parts = h.split(sizes, 1)
        spectra = [part @ term.w for part, term in zip(parts, terms, strict=True)]
        numerator: Tensor = (v / sum(spectra[1:], spectra[0]).clamp_min(FLOOR)) @ w.T  # Equation 7.
        denominator = sums.repeat(len(h), 1)
        columns = zip(numerator.split(sizes, 1), denominator.split(sizes, 1), strict=True)
        for term, part, spectrum, (above, below) in zip(terms, parts, spectra, columns, strict=True):
            if term.alpha:
                plus, minus = term.prior.gradient(part / term.scale, spectrum.div_(term.scale))
                above.add_(plus, alpha=term.alpha)
                below.add_(minus, alpha=term.alpha)
        return numerator.div_(denominator.clamp_min_(FLOOR)).mul_(h)

    return iterate(h, step, iterations, accelerate=False)


def joint_step(v: Tensor, h: Tensor, w: Tensor, gmm: Gmm, alpha: float, *, full_em: bool) -> tuple[Tensor, Tensor, Gmm]:
    """One training iteration: SSJU, or with `full_em` TSJU."""
    posteriors = gmm.posteriors(h @ w)

    a, b = gmm.gradient_parts(h @ w, posteriors)
    numerator = h.T @ quotient(v, h, w).add_(a, alpha=alpha)  # Equations 6, 7 and 14.
    denominator = h.T @ b.mul_(alpha).add_(1)  # Equations 6, 7 and 15.
    w = (w * numerator / denominator).clamp_min_(FLOOR)

    a, b = gmm.gradient_parts(h @ w, posteriors)
    numerator = quotient(v, h, w).add_(a, alpha=alpha) @ w.T  # Equations 6, 7 and 17.
    denominator = b.mul_(alpha).add_(1) @ w.T  # Equations 6, 7 and 18.
    h = (h * numerator / denominator).clamp_min_(FLOOR)

    gmm = mixtures.maximise(h @ w, posteriors)
    return h, w, mixtures.run_em(h @ w, gmm) if full_em else gmm

"""BSS Eval (Vincent, Gribonval and Févotte, 2006): an estimate split into target, interference and artefacts."""

import numpy as np
import scipy.fft
import scipy.linalg

from unhiss.base.arrays import Floats

TAPS = 512


class Projector:
    """Projects estimates on all delays, up to TAPS, of the speech and of the speech and noise together."""

    def __init__(self, speech: Floats, noise: Floats | None) -> None:
        self._size = scipy.fft.next_fast_len(len(speech) + TAPS - 1, real=True)
        sources = np.stack([speech] if noise is None else [speech, noise]).astype(np.float64)
        self._spectra = scipy.fft.rfft(sources / np.linalg.norm(sources, axis=1, keepdims=True), self._size)

        def delays(first: int, second: int) -> Floats:
            lags = scipy.fft.irfft(self._spectra[first].conj() * self._spectra[second], self._size)
            matrix: Floats = scipy.linalg.toeplitz(lags[:TAPS], np.r_[lags[0], lags[:-TAPS:-1]])
            return matrix

        gram = delays(0, 0)
        if noise is not None:
            gram = np.block([[gram, np.zeros_like(gram)], [delays(1, 0), delays(1, 1)]])
        gram[np.diag_indices_from(gram)] += 1e-12  # A band-limited source makes the matrix singular.
        self._factor = scipy.linalg.cholesky(gram, lower=True, overwrite_a=True, check_finite=False)

    def energies(self, estimate: Floats) -> tuple[float, float, float]:
        """Of the target, the interference and the artefacts, which are orthogonal."""
        estimate = estimate.astype(np.float64)
        lags = scipy.fft.irfft(self._spectra.conj() * scipy.fft.rfft(estimate, self._size), self._size)
        # Coordinates in an orthonormal basis whose first TAPS vectors span the speech's delays.
        parts = scipy.linalg.solve_triangular(self._factor, lags[:, :TAPS].ravel(), lower=True, check_finite=False)
        target, interference = float(parts[:TAPS] @ parts[:TAPS]), float(parts[TAPS:] @ parts[TAPS:])
        return target, interference, max(0.0, float(estimate @ estimate) - target - interference)

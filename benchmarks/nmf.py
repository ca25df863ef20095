"""KL-NMF on one core beside scikit-learn."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from sklearn.decomposition import non_negative_factorization
from threadpoolctl import threadpool_info

from benchmarks.measuring import Target, noisy_speech, seconds_of
from unhiss.audio.stft import stft
from unhiss.base.process import keep_freed_memory, limit_threads
from unhiss.methods.nmf import kl

THEIRS = {"solver": "mu", "beta_loss": "kullback-leibler", "max_iter": 100, "tol": 0, "random_state": 0}


def compare(
    v: np.ndarray, theirs: Callable[[], tuple], ours: Callable[[int], tuple], slack: float
) -> tuple[float, str]:
    def divergence(factors: tuple) -> float:
        return kl.divergence(v, factors[0] @ factors[1])

    target = slack * divergence(theirs())
    steps = next(steps for steps in range(10, 1000) if divergence(ours(steps)) <= target)
    seconds, their_seconds = (min(seconds_of(solve) for _ in range(3)) for solve in (lambda: ours(steps), theirs))
    kernel = ", ".join({each["architecture"] for each in threadpool_info() if "architecture" in each})
    return their_seconds / seconds, f"{steps} steps in {seconds:.2f} s against 100 in {their_seconds:.2f} s ({kernel})"


def targets(data: Path, seconds: float) -> Iterable[Target]:
    limit_threads(1)
    keep_freed_memory()
    spectrum = 300 * np.abs(stft(noisy_speech(data, seconds, 16_000), 512)) + np.float32(1e-6)
    known, new = np.array_split(spectrum, 2)
    with warnings.catch_warnings(action="ignore"):
        v = known
        training = compare(
            v,
            lambda: non_negative_factorization(known, n_components=96, init="random", **THEIRS),
            lambda steps: kl.factorise(v, 96, steps, np.random.default_rng(0)),
            slack=1,
        )
        w, v = kl.factorise(v, 192, 30, np.random.default_rng(0))[1], new
        activations = compare(
            v,
            lambda: non_negative_factorization(new, H=w, n_components=192, update_H=False, **THEIRS),
            lambda steps: (kl.find_activations(v, w, steps), w),
            slack=1.005,
        )
    yield Target("NMF training against scikit-learn", *training, at_least=3)
    yield Target("NMF activations against scikit-learn", *activations, at_least=4)

"""KL-NMF on one core beside scikit-learn. Usage: python -m benchmarks.nmf DATA_FOLDER"""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from sklearn.decomposition import non_negative_factorization
from threadpoolctl import threadpool_info

from benchmarks.measuring import noisy_speech, report
from unhiss.methods.nmf import kl
from unhiss.methods.torch_runtime import no_denormals
from unhiss.process import keep_freed_memory, limit_threads
from unhiss.stft import stft

THEIRS = {"solver": "mu", "beta_loss": "kullback-leibler", "max_iter": 100, "tol": 0, "random_state": 0}
Solver = Callable[[], tuple]


def best_of_three(solve: Solver) -> tuple[float, tuple]:
    def once() -> tuple[float, tuple]:
        started = time.perf_counter()
        factors = solve()
        return time.perf_counter() - started, factors

    return min((once() for _ in range(3)), key=lambda each: each[0])


def compare(what: str, v: torch.Tensor, theirs: Solver, ours: Callable[[int], tuple], slack: float) -> None:
    def divergence(factors: tuple) -> float:
        return kl.divergence(v, torch.as_tensor(factors[0] @ factors[1]))

    their_seconds, factors = best_of_three(theirs)
    target = divergence(factors)
    steps = next(steps for steps in range(16, 101) if divergence(ours(steps)) <= slack * target)
    seconds, factors = best_of_three(lambda: ours(steps))
    detail = f"{steps} steps in {seconds:.2f} s against 100 in {their_seconds:.2f} s"
    report(what, f"{their_seconds / seconds:.1f} times ({detail}; divergence {divergence(factors) / target - 1:+.2%})")


def main(data: Path) -> None:
    limit_threads(1)
    keep_freed_memory()
    warnings.simplefilter("ignore")
    report("scikit-learn's BLAS kernel", str({each.get("architecture") for each in threadpool_info()} - {None}))
    spectrum = 300 * np.abs(stft(noisy_speech(data, 200, 16_000), 512)) + np.float32(1e-6)
    known, new = np.array_split(spectrum, 2)
    with no_denormals():
        v = torch.from_numpy(known)
        compare(
            "Training 96 bases",
            v,
            lambda: non_negative_factorization(known, n_components=96, init="random", **THEIRS),
            lambda steps: kl.factorise(v, 96, steps, torch.Generator().manual_seed(0)),
            slack=1,
        )
        w, v = kl.factorise(v, 192, 30, torch.Generator().manual_seed(0))[1], torch.from_numpy(new)
        compare(
            "Finding activations of 192 bases",
            v,
            lambda: non_negative_factorization(new, H=w.numpy(), n_components=192, update_H=False, **THEIRS),
            lambda steps: (kl.find_activations(v, w, steps), w),
            slack=1.005,
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

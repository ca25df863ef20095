"""Learning what is known of one source, speech or noise. The two are independent, so either can be replaced."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from unhiss.audio.level import frame_power
from unhiss.audio.stft import stft
from unhiss.base.arrays import Floats, Tensors
from unhiss.base.settings import Window
from unhiss.methods.interface import Shapes
from unhiss.methods.nmf import gmm as mixtures
from unhiss.methods.nmf.gmm import Gmm
from unhiss.methods.nmf.kl import factorise, normalised
from unhiss.methods.nmf.regularised import joint_step, log_shares
from unhiss.methods.nmf.settings import GmmNmfSettings, NmfSettings, PriorSettings

Kind = Literal["speech", "noise"]

# The weight of a prior depends on the level, which the paper does not state. Dictionaries are learnt with the
# RMS of the bins' sum of squares at this value: a signal of RMS 0.05 under an unscaled 512-point Hann FFT.
REFERENCE_LEVEL = 11.085
FLOOR_QUANTILE = 0.2
_GMM_PARTS = ("weights", "means", "variances")


@dataclass(frozen=True)
class Dictionary:
    w: Floats
    gmm: Gmm | None
    levels: Floats
    """The level that it was learnt at, and the level of that audio's quiet frames."""

    def tensors(self, kind: Kind) -> Tensors:
        parts = {"bases": self.w, "levels": self.levels} | {
            name: getattr(self.gmm, name) for name in _GMM_PARTS if self.gmm
        }
        return {f"{kind}.{name}": tensor for name, tensor in parts.items()}

    @classmethod
    def from_tensors(cls, tensors: Tensors, kind: Kind) -> Self:
        def part(name: str) -> Floats:
            return tensors[f"{kind}.{name}"].astype(np.float32)

        gmm = Gmm(*map(part, _GMM_PARTS)) if f"{kind}.weights" in tensors else None
        return cls(part("bases"), gmm, part("levels"))


def dictionary_shapes(settings: NmfSettings, kind: Kind, bins: int) -> Shapes:
    bases = getattr(settings, f"{kind}_bases")
    shapes: Shapes = {"bases": (bases, bins), "levels": (2,)}
    if isinstance(settings, PriorSettings):
        size = (getattr(settings, f"{kind}_components"), bins if isinstance(settings, GmmNmfSettings) else bases)
        shapes |= {"weights": size[:1], "means": size, "variances": size}
    return {f"{kind}.{name}": shape for name, shape in shapes.items()}


def frames_of(excerpts: Iterable[Floats], size: int, window: Window) -> Floats:
    """The magnitudes to learn from."""
    spectra = (np.abs(stft(excerpt, size, window)) for excerpt in excerpts)
    # The frames at the edges are half padding.
    frames = np.concatenate([each[1:-1] if len(each) > 2 else each for each in spectra])
    return frames[frames.any(axis=1)]


def learning_steps(settings: NmfSettings) -> int:
    return settings.training_iterations + (settings.joint_iterations if isinstance(settings, GmmNmfSettings) else 0)


def learn(
    frames: Floats, settings: NmfSettings, kind: Kind, rng: np.random.Generator, tick: Callable[[], None]
) -> Dictionary:
    """From magnitudes at an RMS of 1. Calls `tick` after each of `learning_steps`."""
    v = frames * REFERENCE_LEVEL
    quiet = float(np.sqrt(np.quantile(frame_power(frames), FLOOR_QUANTILE)))
    levels = REFERENCE_LEVEL * np.array([1, quiet], np.float32)
    bases = getattr(settings, f"{kind}_bases")
    h, w = factorise(v, bases, settings.training_iterations, rng, tick, settings.training_parts)
    if not isinstance(settings, PriorSettings):
        return Dictionary(w, None, levels)

    components = getattr(settings, f"{kind}_components")
    if not isinstance(settings, GmmNmfSettings):
        return Dictionary(w, mixtures.fit(log_shares(h), components, rng), levels)
    gmm = mixtures.fit(v, components, rng)
    for _ in range(settings.joint_iterations):
        h, w, gmm = joint_step(v, h, w, gmm, settings.alpha_train, full_em=settings.update == "tsju")
        tick()
    return Dictionary(normalised(h, w)[1], gmm, levels)

"""Learning what is known of one source, speech or noise. The two are independent, so either can be replaced."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from unhiss.arrays import Floats, Tensors
from unhiss.level import frame_power
from unhiss.methods.interface import Shapes, Window
from unhiss.methods.nmf import gmm as mixtures
from unhiss.methods.nmf.gmm import Gmm
from unhiss.methods.nmf.kl import factorise, normalised
from unhiss.methods.nmf.regularised import joint_step, log_shares
from unhiss.methods.nmf.settings import GmmNmfSettings, NmfSettings, PriorSettings
from unhiss.stft import stft
from unhiss.training.corpus import Corpus

Kind = Literal["speech", "noise"]

# The weight of a prior depends on the level, which the paper does not state. Dictionaries are learnt with the
# RMS of the bins' sum of squares at this value: a signal of RMS 0.05 under an unscaled 512-point Hann FFT.
REFERENCE_LEVEL = 11.085
FLOOR_QUANTILE = 0.2
_EXCERPT_FRAMES = 64
_GMM_PARTS = ("weights", "means", "variances")


@dataclass(frozen=True)
class Dictionary:
    w: Tensor
    gmm: Gmm | None
    levels: Tensor
    """The level that it was learnt at, and the level of that audio's quiet frames."""

    def tensors(self, kind: Kind) -> Tensors:
        parts = {"bases": self.w, "levels": self.levels} | {
            name: getattr(self.gmm, name) for name in _GMM_PARTS if self.gmm
        }
        return {f"{kind}.{name}": tensor.cpu().numpy() for name, tensor in parts.items()}

    @classmethod
    def from_tensors(cls, tensors: Tensors, kind: Kind, device: torch.device) -> Self:
        def part(name: str) -> Tensor:
            return torch.tensor(tensors[f"{kind}.{name}"], dtype=torch.float32, device=device)

        gmm = Gmm(*map(part, _GMM_PARTS)) if f"{kind}.weights" in tensors else None
        return cls(part("bases"), gmm, part("levels"))


def dictionary_shapes(settings: NmfSettings, kind: Kind, bins: int) -> Shapes:
    bases = getattr(settings, f"{kind}_bases")
    shapes: Shapes = {"bases": (bases, bins), "levels": (2,)}
    if isinstance(settings, PriorSettings):
        size = (getattr(settings, f"{kind}_components"), bins if isinstance(settings, GmmNmfSettings) else bases)
        shapes |= {"weights": size[:1], "means": size, "variances": size}
    return {f"{kind}.{name}": shape for name, shape in shapes.items()}


def sample_frames(corpus: Corpus, size: int, window: Window, count: int, rng: np.random.Generator) -> Floats:
    """Magnitudes of the whole corpus, or of `count` frames drawn from all over it. Each recording has an RMS of 1."""
    hop = size // 2
    if corpus.seconds * corpus.rate <= count * hop:
        excerpts = map(corpus.read, corpus.recordings)
    else:
        picks = (corpus.pick(rng) for _ in range(-(-count // _EXCERPT_FRAMES)))
        excerpts = map(lambda each: corpus.excerpt(each, (_EXCERPT_FRAMES + 1) * hop, rng), picks)  # noqa: C417
    spectra = (np.abs(stft(excerpt, size, window)) for excerpt in excerpts)
    # The frames at the edges are half padding.
    frames = np.concatenate([each[1:-1] if len(each) > 2 else each for each in spectra])
    return frames[frames.any(axis=1)]


def learning_steps(settings: NmfSettings) -> int:
    return settings.training_iterations + (settings.joint_iterations if isinstance(settings, GmmNmfSettings) else 0)


def learn(
    frames: Floats, settings: NmfSettings, kind: Kind, seed: int, device: torch.device, tick: Callable[[], None]
) -> Dictionary:
    """From magnitudes at an RMS of 1. Calls `tick` after each of `learning_steps`."""
    generator = torch.Generator().manual_seed(seed)
    v = torch.tensor(frames * REFERENCE_LEVEL, device=device)
    quiet = float(np.sqrt(np.quantile(frame_power(frames), FLOOR_QUANTILE)))
    levels = REFERENCE_LEVEL * torch.tensor([1, quiet], device=device)
    bases = getattr(settings, f"{kind}_bases")
    h, w = factorise(v, bases, settings.training_iterations, generator, tick, settings.training_parts)
    if not isinstance(settings, PriorSettings):
        return Dictionary(w, None, levels)

    components = getattr(settings, f"{kind}_components")
    if not isinstance(settings, GmmNmfSettings):
        return Dictionary(w, mixtures.fit(log_shares(h), components, generator), levels)
    gmm = mixtures.fit(v, components, generator)
    for _ in range(settings.joint_iterations):
        h, w, gmm = joint_step(v, h, w, gmm, settings.alpha_train, full_em=settings.update == "tsju")
        tick()
    return Dictionary(normalised(h, w)[1], gmm, levels)

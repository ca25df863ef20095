"""Training the detector. Scenes cost more to make than to learn from, so a fixed set of them is gone over again."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from unhiss.base.arrays import Floats, Tensors
from unhiss.pipeline.detection.detector import CHANCES, DB_SCALE, DetectorDesign
from unhiss.pipeline.detection.features import features
from unhiss.training.neural.network import first_weights
from unhiss.training.neural.optimiser import Optimiser
from unhiss.training.neural.torch_layers import TorchLayers
from unhiss.training.scenes.programmes import GRID, Sources, programme

_BATCH = 24
_LEARNING_RATE, _WEIGHT_DECAY = 0.004, 0.15
_FEATURE_NOISE = 0.1
_WEIGHTS = (1, 1, 3, 1.5, 1.5, 1.5, 0.25)  # Of the fields of `Heard`.


def examples(sources: Sources, count: int, seed: int) -> tuple[Floats, Floats]:
    """Features and truths, both (count, steps, values)."""
    scenes = (programme(sources, np.random.default_rng([seed, number])) for number in range(count))
    pairs = [(features(np.square(np.abs(GRID.spectrum(sound)))), np.stack(truth, 1)) for sound, truth in scenes]
    return np.stack([rows for rows, _ in pairs]), np.stack([truth for _, truth in pairs], dtype=np.float32)


def _loss(heard: Tensor, truth: Tensor) -> Tensor:
    known, truth = ~truth.isnan(), truth.nan_to_num()
    errors = [
        binary_cross_entropy_with_logits(heard[..., :CHANCES], truth[..., :CHANCES], reduction="none"),
        smooth_l1_loss(heard[..., CHANCES:], truth[..., CHANCES:] / DB_SCALE, reduction="none", beta=0.2),
    ]
    return (torch.cat(errors, 2) * known).mean((0, 1)) @ torch.tensor(_WEIGHTS)


def train_detector(rows: Floats, truths: Floats, steps: int, report: Callable[[int, float], object]) -> Tensors:
    design, rng, generator = DetectorDesign(), np.random.default_rng(0), torch.Generator().manual_seed(0)
    weights = {name: torch.tensor(each, requires_grad=True) for name, each in first_weights(design, 0).items()}
    layers = TorchLayers(weights, torch.device("cpu"), bfloat16=False)
    optimiser = Optimiser(weights.values(), _WEIGHT_DECAY)
    for step in range(steps):
        chosen = rng.integers(len(rows), size=_BATCH)
        batch = torch.from_numpy(rows[chosen])
        batch += _FEATURE_NOISE * torch.randn(_BATCH, 1, batch.shape[2], generator=generator)
        loss = _loss(design.outputs(layers, {"features": batch})["heard"], torch.from_numpy(truths[chosen]))
        for weight, slope in zip(weights.values(), torch.autograd.grad(loss, list(weights.values())), strict=True):
            weight.grad = slope.contiguous()
        nn.utils.clip_grad_norm_(weights.values(), 2.0)
        optimiser.step(_LEARNING_RATE * min((step + 1) / 50, 1, (steps - step) / (0.7 * steps)))
        report(step, loss.item())
    return {name: each.detach().numpy().astype(np.float16) for name, each in weights.items()}

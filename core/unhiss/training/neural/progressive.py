"""What the progressive networks learn from: a target for each stage, and the bases."""

import numpy as np
import torch
from torch import Tensor, nn

from unhiss.audio.level import TINY
from unhiss.base.arrays import Floats, Tensors
from unhiss.methods.model import Model
from unhiss.methods.neural.progressive import FLOOR, Progressive
from unhiss.methods.neural.settings import DnnSettings, NmfDnnSettings, PlDnnSettings
from unhiss.methods.nmf.kl import factorise
from unhiss.training.neural.loop import train_network
from unhiss.training.neural.losses import Perceptual, snr_shortfall
from unhiss.training.neural.network import Batch
from unhiss.training.run import TrainingProgress, TrainingRun
from unhiss.training.scenes.examples import scene_source
from unhiss.training.scenes.maker import Scene

_FRAME_STRIDE = 2  # Neighbouring frames teach much the same, so training takes every other.
_REBUILT_WEIGHT = 0.1
_BASES_SEED = 2**32 + 1


def rebuilt_error(spectrum: Tensor, target: Tensor, compression: float) -> Tensor:
    """The slides' J for each frame. With no compression, its gradient at the activations is Bᵀ(ỹ - y)."""
    return 0.5 * ((spectrum + FLOOR) ** compression - (target + FLOOR) ** compression).square().sum(-1)


def stage_targets(scene: Scene, snrs_db: tuple[float, ...]) -> list[Floats]:
    """The scene at each stage's SNR, but never with more noise than it has, and then clean."""
    snr = (np.sum(np.abs(scene.speech) ** 2) + TINY) / (np.sum(np.abs(scene.noise) ** 2) + TINY)
    shares = [min(1.0, float(snr) ** 0.5 * 10 ** (-snr_db / 20)) for snr_db in snrs_db]
    return [np.abs(scene.speech + np.float32(share) * scene.noise) for share in (*shares, 0)]


class ProgressiveTask(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        settings, rate = model.settings, model.header.sample_rate
        assert isinstance(settings, DnnSettings) and rate
        self.design, self._settings = Progressive(model.header, settings), settings
        self.perceptual = Perceptual(self.design.bins, rate, _FRAME_STRIDE * settings.frame_ms / 2000)
        self._snrs_db: tuple[float, ...] = ()
        self._weights: tuple[float, ...] = (1.0,)
        if isinstance(settings, PlDnnSettings):
            self._snrs_db, self._weights = settings.stage_snrs_db, settings.stage_weights

    def example(self, scene: Scene) -> Tensors:
        noisy, frames = scene.speech + scene.noise, slice(1, None, _FRAME_STRIDE)
        scale = self.design.scale(magnitude := np.abs(noisy))
        return {
            "scale": scale[frames],
            # How far the noisy phase, which a real gain keeps, agrees with the clean one.
            "cosine": np.sign(noisy[frames] * scene.speech[frames].conj()).real,
            "context": self.design.context(magnitude / scale, frames),
            "noisy": (magnitude / scale)[frames],
            "noise": np.abs(scene.noise[frames]) / scale[frames],
            "targets": np.stack(stage_targets(scene, self._snrs_db))[:, frames] / scale[frames],
        }

    def loss(self, outputs: Batch, batch: Batch) -> Tensor:
        def error(spectrum: Tensor, target: Tensor) -> Tensor:
            return rebuilt_error(spectrum, target, self._settings.compression).mean() * 20 / self.design.bins

        targets = batch["targets"].unbind(1)
        terms = [each * error(outputs[f"stage_{stage}"], targets[stage]) for stage, each in enumerate(self._weights)]
        if "noise" in outputs:
            rebuilt = terms.pop() + error(outputs["noise"], batch["noise"])
            terms.append(_REBUILT_WEIGHT * rebuilt + self._weights[-1] * error(outputs["speech"], targets[-1]))
        if weight := self._settings.perceptual_weight:
            estimate, clean = outputs["speech"] * batch["scale"], targets[-1] * batch["scale"]
            error_power = (estimate * (estimate - 2 * clean * batch["cosine"]) + clean.square()).sum(2).mean(1)
            terms.append(weight * self.perceptual(snr_shortfall(error_power), estimate.square(), clean.square()))
        return torch.stack(terms).sum()

    def learn_bases(self, run: TrainingRun) -> Tensors:
        settings = self._settings
        if not isinstance(settings, NmfDnnSettings):
            return {}
        make, rng = scene_source(run.training, settings, run.stft_size), np.random.default_rng([_BASES_SEED, run.seed])
        samples: list[Floats] = []
        while sum(each.shape[1] for each in samples) < settings.bases_frames:
            scene = make(rng)
            samples.append(np.stack([*stage_targets(scene, self._snrs_db), np.abs(scene.noise)])[:, 1::_FRAME_STRIDE])

        def tick() -> None:
            run.report(TrainingProgress("learning the bases", 0))

        counts = {f"outputs.{stage}": settings.bases for stage in range(self.design.stages)}
        sources = zip((counts | {"noise": settings.noise_bases}).items(), np.concatenate(samples, axis=1), strict=True)
        return {
            f"{name}.bases": factorise(frames, count, settings.bases_iterations, rng, tick)[1]
            for (name, count), frames in sources
            if count
        }


def train(run: TrainingRun, blank: Model) -> Model:
    task = ProgressiveTask(blank)
    return train_network(task, run, blank, lambda: task.learn_bases(run))

"""Wang's progressive NMF-DNN (Clarity 2021) and its three baselines, as we reconstruct them from the slides.

One fully connected network with two switches. With several stages, each aims at a higher SNR than the
last. With bases, a stage gives activations a and its spectrum is B a, so the output is built of speech's
own shapes. It learns a few known noises well and generalises poorly; where it fails, voices sound buzzy.
"""

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from torch import Tensor, nn

from unhiss.arrays import Floats, Tensors
from unhiss.level import TINY, local_level
from unhiss.methods.interface import Device, Shapes
from unhiss.methods.neural.features import SURROUNDINGS_SECONDS, live_mean
from unhiss.methods.neural.loop import seeded, train_network
from unhiss.methods.neural.losses import Perceptual, phase_cosine, snr_shortfall
from unhiss.methods.neural.network import Batch, Network
from unhiss.methods.neural.settings import DnnSettings, NmfDnnSettings, PlDnnSettings
from unhiss.methods.nmf.kl import factorise, find_activations
from unhiss.methods.torch_runtime import pick_device
from unhiss.models.file import Model
from unhiss.training.run import TrainingProgress, TrainingRun
from unhiss.training.scenes import Scene, SceneMaker

_FLOOR = 1e-3  # In magnitude, under the local level: keeps logarithms and roots finite.
_FRAME_STRIDE = 2  # Neighbouring frames teach much the same, so training takes every other.
_BLOCK_FRAMES = 1024
_STARTING_ITERATIONS = 2
_LARGEST_FACTOR = 2
_REBUILT_WEIGHT = 0.1
_BASES_SEED = 2**32 + 1


def rebuilt_error(spectrum: Tensor, target: Tensor, compression: float) -> Tensor:
    """The slides' J for each frame. With no compression, its gradient at the activations is Bᵀ(ỹ - y)."""
    return 0.5 * ((spectrum + _FLOOR) ** compression - (target + _FLOOR) ** compression).square().sum(-1)


def _log(magnitude: Tensor) -> Tensor:
    return 0.5 * (magnitude + _FLOOR).log() + 0.7


class Spectra(nn.Module):
    """From hidden units to magnitudes: directly, or as activations of fixed bases."""

    bases: Tensor | None

    def __init__(self, hidden: int, bins: int, bases: int) -> None:
        super().__init__()
        self.layer = nn.Linear(hidden, bases or bins)
        self.register_buffer("bases", torch.zeros(bases, bins) if bases else None)

    def activations(self, hidden: Tensor, noisy: Tensor) -> Tensor:
        """Factors on the activations of the noisy frame, which a network learns far sooner than the values."""
        if self.bases is not None:
            with torch.autocast(noisy.device.type, enabled=False):
                found = find_activations(noisy.flatten(0, -2), self.bases, _STARTING_ITERATIONS)
            noisy = found.unflatten(0, noisy.shape[:-1])
        return _LARGEST_FACTOR * torch.sigmoid(self.layer(hidden).float() - 1) * noisy

    def rebuild(self, activations: Tensor) -> Tensor:
        return activations if self.bases is None else (activations @ self.bases).float()

    def forward(self, hidden: Tensor, noisy: Tensor) -> Tensor:
        return self.rebuild(self.activations(hidden, noisy))


class Stage(nn.Module):
    """The hidden layers of one stage. The stage before has weights apart, so that the inputs need no gradient."""

    def __init__(self, inputs: int, earlier_bins: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, hidden)
        self.earlier = nn.Linear(earlier_bins, hidden, bias=False) if earlier_bins else None
        self.rest = nn.ModuleList(nn.Linear(hidden, hidden) for _ in range(layers - 1))

    def forward(self, inputs: Tensor, earlier: Tensor) -> Tensor:
        hidden: Tensor = self.first(inputs)
        if self.earlier:
            hidden = hidden + self.earlier(_log(earlier))
        for layer in self.rest:
            hidden = layer(hidden.relu_())
        return hidden.relu_()


class Progressive(Network):
    def __init__(self, settings: DnnSettings, bins: int, rate: int) -> None:
        super().__init__(settings, bins)
        self._settings, self._radius = settings, round(SURROUNDINGS_SECONDS * 2000 / settings.frame_ms)
        self.context_seconds = SURROUNDINGS_SECONDS + (sum(settings.context_spans) + 2) * settings.frame_ms / 2000
        with torch.device("cpu"):
            self.perceptual = Perceptual(bins, rate, _FRAME_STRIDE * settings.frame_ms / 2000)
        self._snrs_db: tuple[float, ...] = ()
        self._weights: tuple[float, ...] = (1.0,)
        if isinstance(settings, PlDnnSettings):
            self._snrs_db, self._weights = settings.stage_snrs_db, settings.stage_weights
        bases, noise_bases = (settings.bases, settings.noise_bases) if isinstance(settings, NmfDnnSettings) else (0, 0)

        inputs, hidden = (2 * len(settings.context_spans) + 2) * bins, settings.hidden_units
        self.stages, self.outputs = nn.ModuleList(), nn.ModuleList()
        for stage in range(len(self._weights)):
            self.stages.append(Stage(inputs, bins if stage else 0, hidden, settings.layers))
            self.outputs.append(Spectra(hidden, bins, bases))
        self.noise = Spectra(hidden, bins, noise_bases) if noise_bases else None

    def _scale(self, magnitude: Floats) -> Floats:
        """The local RMS of a bin. Inputs and outputs are relative to it."""
        return local_level(magnitude, self._radius) / np.float32(self.bins**0.5)

    def _inputs(self, relative: Floats, frames: slice) -> Floats:
        """Each frame with its neighbours, and the mean spectrum around it, which mostly shows the noise."""
        spans, log = self._settings.context_spans, _log(torch.from_numpy(relative)).numpy()
        mean = live_mean(log.T, relative.max(axis=1) > 0, 2 * self._radius + 1).T
        reach, covered, seen = sum(spans), 0, [log]
        padded = np.pad(log, ((reach, reach), (0, 0)), mode="edge")
        for span in spans:
            from_here_on = uniform_filter1d(padded, span, axis=0)[span // 2 :]
            seen += [from_here_on[start:][: len(log)] for start in (reach - covered - span, reach + covered + 1)]
            covered += span
        return np.concatenate([*(each[frames] - mean[frames] for each in seen), mean[frames]], axis=1) * np.float32(2)

    def forward(self, inputs: Tensor, noisy: Tensor) -> tuple[list[Tensor], Tensor | None]:
        """The spectrum of each stage, and the noise's if there are bases for it."""
        spectra: list[Tensor] = []
        with self.reduced_precision():
            for stage, output in zip(self.stages, self.outputs, strict=True):
                hidden = stage(inputs, spectra[-1] if spectra else noisy)
                spectra.append(output(hidden, noisy))
            return spectra, self.noise(hidden, noisy) if self.noise else None

    @staticmethod
    def _speech(spectrum: Tensor, noise: Tensor | None, noisy: Tensor) -> Tensor:
        """With noise bases, the two rebuilt spectra share the input out between them."""
        return spectrum if noise is None else noisy * spectrum / (spectrum + noise + 1e-9)

    def inputs(self, magnitude: Floats) -> Floats:
        """With the noisy spectrum itself in the last columns."""
        relative = magnitude / self._scale(magnitude)
        return np.concatenate([self._inputs(relative, slice(None)), relative], axis=1)

    def gains(self, inputs: list[Tensor]) -> list[Tensor]:
        def gain(block: Tensor) -> Tensor:
            noisy = block[:, -self.bins :]
            spectra, noise = self(block[:, : -self.bins], noisy)
            return self._speech(spectra[-1], noise, noisy) / (noisy + 1e-9)

        gains = torch.cat([gain(block) for block in torch.cat(inputs).split(_BLOCK_FRAMES)])
        return list(gains.clamp_max_(1).split([len(each) for each in inputs]))

    def targets(self, scene: Scene) -> list[Floats]:
        """The scene at each stage's SNR, but never with more noise than it has, and then clean."""
        snr = (np.sum(np.abs(scene.speech) ** 2) + TINY) / (np.sum(np.abs(scene.noise) ** 2) + TINY)
        shares = [min(1.0, float(snr) ** 0.5 * 10 ** (-snr_db / 20)) for snr_db in self._snrs_db]
        return [np.abs(scene.speech + np.float32(share) * scene.noise) for share in (*shares, 0)]

    def example(self, scene: Scene) -> Tensors:
        noisy, frames = scene.speech + scene.noise, slice(1, None, _FRAME_STRIDE)
        scale = self._scale(magnitude := np.abs(noisy))
        return {
            "scale": scale[frames],
            "cosine": phase_cosine(noisy[frames], scene.speech[frames]),
            "inputs": self._inputs(magnitude / scale, frames),
            "noisy": (magnitude / scale)[frames],
            "noise": np.abs(scene.noise[frames]) / scale[frames],
            "targets": np.stack(self.targets(scene))[:, frames] / scale[frames],
        }

    def loss(self, batch: Batch) -> Tensor:
        def error(spectrum: Tensor, target: Tensor) -> Tensor:
            return rebuilt_error(spectrum, target, self._settings.compression).mean() * 20 / self.bins

        spectra, noise = self(batch["inputs"], batch["noisy"])
        targets = batch["targets"].unbind(1)
        terms = [weight * error(*pair) for weight, *pair in zip(self._weights, spectra, targets, strict=True)]
        speech = self._speech(spectra[-1], noise, batch["noisy"])
        if noise is not None:
            rebuilt = terms.pop() + error(noise, batch["noise"])
            terms.append(_REBUILT_WEIGHT * rebuilt + self._weights[-1] * error(speech, targets[-1]))
        if weight := self._settings.perceptual_weight:
            estimate, clean = speech * batch["scale"], targets[-1] * batch["scale"]
            shortfall = snr_shortfall(estimate, clean, batch["cosine"])
            terms.append(weight * self.perceptual(shortfall, estimate.square(), clean.square()))
        return torch.stack(terms).sum()

    def learn_bases(self, run: TrainingRun) -> None:
        settings = self._settings
        if not isinstance(settings, NmfDnnSettings):
            return
        scenes, rng = SceneMaker(run.training, settings, run.stft_size), np.random.default_rng([_BASES_SEED, run.seed])
        samples: list[Floats] = []
        while sum(each.shape[1] for each in samples) < settings.bases_frames:
            scene = scenes.make(rng)
            samples.append(np.stack([*self.targets(scene), np.abs(scene.noise)])[:, 1::_FRAME_STRIDE])
        generator, device = torch.Generator().manual_seed(run.seed), pick_device(run.device)

        def tick() -> None:
            run.report(TrainingProgress("learning the bases", 0))

        for output, frames in zip([*self.outputs, self.noise], np.concatenate(samples, axis=1), strict=True):
            if isinstance(output, Spectra) and output.bases is not None:
                v = torch.from_numpy(frames).to(device)
                _, w = factorise(v, len(output.bases), settings.bases_iterations, generator, tick)
                output.bases.copy_(w)


def _build(model: Model) -> Progressive:
    assert isinstance(model.settings, DnnSettings) and model.bins and model.header.sample_rate
    return Progressive(model.settings, model.bins, model.header.sample_rate)


def shapes(model: Model) -> Shapes:
    with torch.device("meta"):  # An uploaded header must not make us allocate anything.
        return _build(model).shapes()


def load(model: Model, device: Device) -> Network:
    return _build(model).ready(model.tensors, device)


def train(run: TrainingRun, blank: Model) -> Model:
    network = seeded(lambda: _build(blank), run.seed)
    return train_network(network, run, blank, prepare=lambda: network.learn_bases(run))

"""Wang's progressive NMF-DNN (Clarity 2021) and its three baselines, as we reconstruct them from the slides.

One fully connected network with two switches. With several stages, each aims at a higher SNR than the
last. With bases, a stage gives activations a and its spectrum is B a, so the output is built of speech's
own shapes. It learns a few known noises well and generalises poorly; where it fails, voices sound buzzy.
"""

from collections.abc import Mapping

import numpy as np

from unhiss.audio.level import local_level, local_mean, moving_sum
from unhiss.base.arrays import Floats, Spectrum, Tensors
from unhiss.base.settings import Device
from unhiss.methods.interface import Shapes, linked_magnitude
from unhiss.methods.neural.enhancer import NetworkEnhancer, shapes_of
from unhiss.methods.neural.features import SURROUNDINGS_SECONDS
from unhiss.methods.neural.layers import Layers, Value, Weight
from unhiss.methods.neural.settings import DnnSettings, NmfDnnSettings, PlDnnSettings
from unhiss.methods.nmf import kl
from unhiss.models.header import ModelHeader

FLOOR = 1e-3  # In magnitude, under the local level: keeps logarithms and roots finite.
_STARTING_ITERATIONS = 2
_LARGEST_FACTOR = 2
_LARGEST_GAIN = 30


def _activations(noisy: Value, bases: Value) -> Value:
    """The first steps of `kl.find_activations`, in the operations that a graph has."""
    sums = bases.sum(-1, keepdim=True).clamp_min(kl.FLOOR)
    total, scaled = sums.t().sum(-1, keepdim=True), (bases / sums).t()
    h = (noisy.sum(-1, keepdim=True) / total).clamp_min(kl.FLOOR) * (sums / sums).t()
    for _ in range(_STARTING_ITERATIONS):
        h = ((noisy / (h @ bases).clamp_min(kl.FLOOR)) @ scaled * h).clamp_min(kl.FLOOR)
    return h


def _softplus(x: Value) -> Value:
    return x.clamp_min(0) - (x.clamp_min(0) - x.clamp_max(0)).sigmoid().log()


def _spectrum(layers: Layers, name: str, hidden: Value, noisy: Value, bases: int, outright: bool) -> Value:
    """The frame's values or activations `outright`, or factors on the noisy frame's, which are learnt far sooner."""
    bins = noisy.shape[-1]
    given = layers.linear(f"{name}.layer", hidden, bases or bins) - 1
    values = _softplus(given) if outright else given.sigmoid() * _LARGEST_FACTOR
    if not bases:
        return values if outright else values * noisy
    fixed = layers.weight(f"{name}.bases", Weight((bases, bins), None))
    return (values if outright else values * _activations(noisy, fixed)) @ fixed


class Progressive:
    def __init__(self, header: ModelHeader, settings: DnnSettings) -> None:
        assert header.bins
        self._settings, self.bins, self.spans = settings, header.bins, settings.context_spans
        self.radius = round(SURROUNDINGS_SECONDS * 2000 / settings.frame_ms)
        self.context_seconds = 2 * SURROUNDINGS_SECONDS + (sum(settings.context_spans) + 2) * settings.frame_ms / 2000
        self.stages = len(settings.stage_weights) if isinstance(settings, PlDnnSettings) else 1
        self._bases = (settings.bases, settings.noise_bases) if isinstance(settings, NmfDnnSettings) else (0, 0)

    @property
    def input_sizes(self) -> dict[str, int]:
        return {"context": (2 * len(self.spans) + 2) * self.bins, "noisy": self.bins}

    def scale(self, magnitude: Floats) -> Floats:
        """The local RMS of a bin. Inputs and outputs are relative to it."""
        scale: Floats = local_level(magnitude, self.radius) / np.float32(self.bins**0.5)
        return scale

    def context(self, relative: Floats, frames: slice = slice(None)) -> Floats:
        """Each frame with its neighbours, and the mean spectrum around it, which mostly shows the noise."""
        spans, log = self.spans, 0.5 * np.log(relative + FLOOR) + 0.7
        mean = local_mean(log, relative.max(axis=1) > 0, self.radius)
        reach, covered, seen = sum(spans), 0, [log]
        padded = np.pad(log, ((reach, reach), (0, 0)), mode="edge")
        for span in spans:
            from_here_on = moving_sum(padded, span) / span
            seen += [from_here_on[start:][: len(log)] for start in (reach - covered - span, reach + covered + 1)]
            covered += span
        return np.concatenate([*(each[frames] - mean[frames] for each in seen), mean[frames]], axis=1) * np.float32(2)

    def inputs(self, spectrum: Spectrum) -> Tensors:
        magnitude = np.pad(linked_magnitude(spectrum), ((0, 0), (0, self.bins - spectrum.shape[-1])))
        relative = magnitude / self.scale(magnitude)
        return {"context": self.context(relative), "noisy": relative}

    def outputs(self, layers: Layers, inputs: Mapping[str, Value]) -> dict[str, Value]:
        """The spectrum of each stage, the `noise` if there are bases for it, and the `speech` that they come to."""
        noisy, units, outputs = inputs["noisy"], self._settings.hidden_units, {}
        spectrum, outright = noisy, self._settings.output == "spectrum"
        for stage in range(self.stages):
            name = f"stages.{stage}"
            hidden = layers.linear(f"{name}.first", inputs["context"], units)
            if stage:  # The stage before has weights apart, so that the inputs need no gradient.
                hidden += layers.linear(f"{name}.earlier", (spectrum + FLOOR).log() * 0.5 + 0.7, units, bias=False)
            for number in range(self._settings.layers - 1):
                hidden = layers.linear(f"{name}.rest.{number}", hidden.relu_(), units)
            hidden = hidden.relu_()
            spectrum = _spectrum(layers, f"outputs.{stage}", hidden, noisy, self._bases[0], outright)
            outputs[f"stage_{stage}"] = spectrum
        if self._bases[1]:  # The two rebuilt spectra share the input out between them.
            outputs["noise"] = _spectrum(layers, "noise", hidden, noisy, self._bases[1], outright)
            spectrum = noisy * spectrum / (spectrum + outputs["noise"] + 1e-9)
        # A spectrum that is given outright takes only its phase from the input, unless a bin is all but empty.
        gain = (spectrum / (noisy + 1e-9)).clamp_max(_LARGEST_GAIN if outright else 1)
        return outputs | {"speech": spectrum, "gain": gain}

    def filtered(self, spectrum: Spectrum, outputs: Tensors) -> Spectrum:
        cleaned: Spectrum = spectrum * outputs["gain"][:, : spectrum.shape[-1]]
        return cleaned


def shapes(header: ModelHeader, settings: DnnSettings) -> Shapes:
    return shapes_of(Progressive(header, settings))


def load(header: ModelHeader, settings: DnnSettings, tensors: Tensors, device: Device) -> NetworkEnhancer:
    return NetworkEnhancer(Progressive(header, settings), tensors, device)

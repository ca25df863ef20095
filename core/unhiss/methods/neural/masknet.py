"""masknet: a small convolutional network that estimates a real mask, looking ahead as well as back.

Its weights are shared across frequency, which generalises from little data, and a narrow full-band
path ties the bands together. It removes most noise that is unlike a near voice. It leaves a second
clear voice in, and at low SNRs it drops weak consonants and sounds muffled.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, logsigmoid, relu
from torch.nn.utils.rnn import pad_sequence

from unhiss.arrays import Floats, Tensors
from unhiss.methods.interface import Device, Shapes
from unhiss.methods.neural import losses
from unhiss.methods.neural.features import FEATURES, SURROUNDINGS_SECONDS, band_weights, features
from unhiss.methods.neural.loop import seeded, train_network
from unhiss.methods.neural.network import Batch, Network
from unhiss.methods.neural.settings import MasknetSettings
from unhiss.models.file import Model
from unhiss.training.run import TrainingRun
from unhiss.training.scenes import Scene

_OUTER_CHANNELS = 24
_FULL_BAND_DILATIONS = (1, 2, 4, 8, 16)


def _folded(x: Tensor, bands: int) -> Tensor:
    """(examples, channels, frames, bands) with neighbouring bands traded for channels, or back. No copy is made."""
    examples, _, frames, _ = x.shape
    return x.permute(0, 2, 3, 1).reshape(examples, frames, bands, -1).permute(0, 3, 1, 2)


def _plus_mixed(x: Tensor, change: Tensor, mix: nn.Conv2d) -> Tensor:
    """x + mix(change) for a 1x1 convolution, as one matrix product."""
    rows, changes = x.permute(0, 2, 3, 1), change.permute(0, 2, 3, 1)
    total = torch.addmm(rows.flatten(0, 2), changes.flatten(0, 2), mix.weight.flatten(1).T)
    return total.view(rows.shape).permute(0, 3, 1, 2)


class Local(nn.Module):
    def __init__(self, channels: int, dilation: int, bands: int = 3) -> None:
        super().__init__()
        self.reach = dilation
        self.spread = nn.Conv2d(channels, channels, (3, bands), padding=(dilation, bands // 2), dilation=(dilation, 1))
        self.mix = nn.Conv2d(channels, channels, 1, bias=False)
        nn.init.zeros_(self.mix.weight)

    def forward(self, x: Tensor, past_end: Tensor | None) -> Tensor:
        seen = x if past_end is None else x.masked_fill(past_end, 0)
        return _plus_mixed(x, self._spread(seen).relu_(), self.mix)

    def _spread(self, x: Tensor) -> Tensor:
        if x.shape[3] > 1:
            spread: Tensor = self.spread(x)
            return spread
        # The processor's kernels work along the last axis, and are twice as fast with the frames there.
        weight, bias = self.spread.weight.transpose(2, 3), self.spread.bias
        return conv2d(x.transpose(2, 3), weight, bias, padding=(0, self.reach), dilation=(1, self.reach)).transpose(
            2, 3
        )


class FullBand(nn.Module):
    def __init__(self, channels: int, bands: int, width: int) -> None:
        super().__init__()
        self.squeeze, self.gather = nn.Conv2d(channels, 8, 1), nn.Conv2d(8 * bands, width, 1)
        self.layers = nn.ModuleList(Local(width, each, 1) for each in _FULL_BAND_DILATIONS)
        self.scatter, self.expand = nn.Conv2d(width, 8 * bands, 1), nn.Conv2d(8, channels, 1, bias=False)
        self.reach = sum(_FULL_BAND_DILATIONS)

    def forward(self, x: Tensor, past_end: Tensor | None) -> Tensor:
        whole = self.gather(_folded(self.squeeze(x), 1))
        for layer in self.layers:
            whole = layer(whole, past_end)
        return _plus_mixed(x, _folded(self.scatter(relu(whole)), x.shape[3]), self.expand)


class Masknet(Network):
    to_bins: Tensor

    def __init__(self, settings: MasknetSettings, bins: int, rate: int) -> None:
        super().__init__(settings, bins)
        channels, bands = settings.channels, len(band_weights(bins))
        self._settings, self._radius = settings, round(SURROUNDINGS_SECONDS * 2000 / settings.frame_ms)
        self.register_buffer("to_bins", torch.tensor(band_weights(bins)), persistent=False)
        self.perceptual = losses.Perceptual(bins, rate, settings.frame_ms / 2000)

        self.enter = nn.Conv2d(2 * FEATURES, _OUTER_CHANNELS, 3, padding=1)
        self.down = nn.Conv2d(_OUTER_CHANNELS, channels, (1, 4), stride=(1, 2), padding=(0, 1), bias=False)
        self.place = nn.Parameter(0.1 * torch.randn(1, channels, 1, bands // 4))
        blocks: list[Local | FullBand] = [
            Local(channels, 1),
            Local(channels, 2),
            FullBand(channels, bands // 4, settings.width),
            Local(channels, 4),
            FullBand(channels, bands // 4, settings.width),
            Local(channels, 1),
        ]
        self.blocks = nn.ModuleList(blocks)
        self.up = nn.Conv2d(channels, 2 * _OUTER_CHANNELS, 1)
        self.refine = nn.Conv2d(_OUTER_CHANNELS, 16, (1, 3), padding=(0, 1))
        self.leave = nn.Conv2d(16, 2, 1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        reach = 1 + sum(each.reach for each in blocks)
        self.context_seconds = (self._radius + reach + 3) * settings.frame_ms / 2000

    def forward(self, inputs: Tensor, past_end: Tensor | None = None) -> Tensor:
        """(examples, frames, bands, FEATURES) to the mask's logits, (examples, frames, bins).

        `past_end` marks the frames that only pad a shorter example.
        """
        with self.reduced_precision():
            outer = self.enter(_folded(inputs.permute(0, 3, 1, 2), inputs.shape[2] // 2)).relu_()
            inner = self.down(outer).add_(self.place)
            for block in self.blocks:
                inner = block(inner, past_end)
            joined = (_folded(self.up(inner), outer.shape[3]) + outer).relu_()
            logits: Tensor = self.leave(self.refine(joined).relu_())
        return logits.permute(0, 2, 3, 1).flatten(2).float() @ self.to_bins

    def inputs(self, magnitude: Floats) -> Floats:
        return features(magnitude, self._radius)

    def gains(self, inputs: list[Tensor]) -> list[Tensor]:
        if len(inputs) == 1:
            return [self(inputs[0][None])[0].sigmoid_()]
        past_end = pad_sequence([each.new_zeros(len(each), dtype=torch.bool) for each in inputs], True, 1)
        gains = self(pad_sequence(inputs, batch_first=True), past_end[:, None, :, None]).sigmoid_()
        return [gain[: len(each)] for gain, each in zip(gains, inputs, strict=True)]

    def example(self, scene: Scene) -> Tensors:
        noisy = scene.speech + scene.noise
        magnitude, clean = np.abs(noisy), np.abs(scene.speech)
        cosine = losses.phase_cosine(noisy, scene.speech)
        spectra = np.stack([noisy, scene.speech]).view(np.float32)
        return {"inputs": self.inputs(magnitude), "noisy": magnitude, "clean": clean, "cosine": cosine, "both": spectra}

    def loss(self, batch: Batch) -> Tensor:
        noisy, clean, cosine = batch["noisy"], batch["clean"], batch["cosine"]
        log_gain = logsigmoid(self(batch["inputs"]))
        gain, (noisy_spectrum, clean_spectrum) = log_gain.exp(), batch["both"].view(torch.complex64).unbind(1)

        def compressed(magnitude: Tensor) -> Tensor:
            return torch.log(magnitude * self.bins**0.5 + 1e-12).mul_(losses.COMPRESSION).exp_()

        softly = (losses.COMPRESSION * log_gain).exp() * compressed(noisy)
        played = (losses.played_power(each, self._settings.window) for each in (gain * noisy_spectrum, clean_spectrum))
        heard: Tensor = self.perceptual(losses.snr_shortfall(gain * noisy, clean, cosine), *played)
        return (
            12 * losses.compressed_error(softly, compressed(clean), cosine) + self._settings.perceptual_weight * heard
        )


def _build(model: Model) -> Masknet:
    assert isinstance(model.settings, MasknetSettings) and model.bins and model.header.sample_rate
    return Masknet(model.settings, model.bins, model.header.sample_rate)


def shapes(model: Model) -> Shapes:
    return _build(model).shapes()


def load(model: Model, device: Device) -> Network:
    return _build(model).ready(model.tensors, device)


def train(run: TrainingRun, blank: Model) -> Model:
    return train_network(seeded(lambda: _build(blank), run.seed), run, blank)

"""What masknet learns from: the sound that its output turns into, beside the clean sound."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from unhiss.base.arrays import Tensors
from unhiss.base.errors import UsageError
from unhiss.methods.model import Model
from unhiss.methods.neural import int8
from unhiss.methods.neural.features import band_means
from unhiss.methods.neural.masknet import TAP_PADDING, TAPS, Masknet, neighbour_sum
from unhiss.methods.neural.settings import MasknetSettings
from unhiss.training.neural import losses, recogniser
from unhiss.training.neural.calibration import measure_ranges
from unhiss.training.neural.loop import train_network
from unhiss.training.neural.network import Batch
from unhiss.training.run import TrainingRun
from unhiss.training.scenes.maker import Scene, SceneMaker

_RESOLUTIONS = (0.375, 1, 2)  # Frame lengths of the spectral loss, against the model's.
_SPECTRAL_WEIGHT, _TOP_WEIGHT, _PERCEPTUAL_WEIGHT, _RECOGNISER_WEIGHT = 30, 0.6, 0.2, 20
_ROOM_WEIGHT = 5
_CALIBRATION_SCENES = 100
_SMALLEST_ERROR = 1e-3  # Keeps the slope of a root finite.


class MasknetTask(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        assert isinstance(model.settings, MasknetSettings)
        self.design, self.settings = Masknet(model.header, model.settings), model.settings
        self._size = 2 * (self.design.main_bins - 1)
        rate = round(self._size / model.frame_seconds)
        self.perceptual = losses.Perceptual(self.design.main_bins, rate, model.frame_seconds / 2)
        if model.settings.recogniser_weight and abs(rate / recogniser.RATE_HZ - 1) > 0.02:
            raise UsageError("recogniser_weight needs a main band of 8 kHz")
        self.recogniser = recogniser.Recogniser() if model.settings.recogniser_weight else None

    def example(self, scene: Scene) -> Tensors:
        noisy, main = scene.speech + scene.noise, self.design.main_bins
        example = self.design.inputs(noisy[None]) | {"noisy": noisy[:, :main], "clean": scene.speech[:, :main]}
        if (weights := self.design.top_to_bins) is not None:
            for name, spectrum in (("top_noisy", noisy), ("top_clean", scene.speech)):
                example[name] = band_means(np.square(np.abs(spectrum[:, main:])), weights)
        if self.settings.room_output:
            late = 0 if scene.room is None else scene.room[:, :main] * scene.noise[:, :main]
            example["with_room"] = np.square(np.abs(scene.speech[:, :main] + late))
        return example

    def filtered(self, noisy: Tensor, outputs: Batch) -> Tensor:
        if count := self.design.filtered_bins:
            taps = torch.view_as_complex(outputs["taps"].unflatten(2, (count, len(TAPS), 2)))
            padded = pad(noisy[..., : count + 1], [TAP_PADDING[1]] * 2 + [TAP_PADDING[0]] * 2)
            noisy = noisy + pad(neighbour_sum(padded, taps.movedim(-1, 0)), (0, noisy.shape[2] - count))
        return noisy * outputs["gain"]

    def _level_error(self, power: Tensor, wanted: Tensor) -> Tensor:
        heard, meant = (losses.compressed(each, self.design.main_bins) for each in (power, wanted))
        return ((heard - meant).square().mean((1, 2)) + _SMALLEST_ERROR).sqrt().mean()

    def terms(self, outputs: Batch, batch: Batch) -> Batch:
        settings = self.settings
        sounds = [
            losses.played(each, settings.window) for each in (self.filtered(batch["noisy"], outputs), batch["clean"])
        ]
        spectra = {
            share: [losses.analysed(each, 2 * round(share * self._size / 2)) for each in sounds]
            for share in _RESOLUTIONS
        }
        # A root for each example keeps the noisiest ones from drowning out the rest.
        errors = torch.stack([losses.spectral_error(*pair) for pair in spectra.values()]).mean(0)
        terms = {"spectral": _SPECTRAL_WEIGHT * (errors + _SMALLEST_ERROR).sqrt().mean()}
        if "top_gain" in outputs:
            heard = outputs["top_gain"].square() * batch["top_noisy"]
            terms["top"] = _TOP_WEIGHT * losses.treble_error(heard, batch["top_clean"])
        if "room" in outputs:
            gain = torch.lerp(outputs["gain"].detach(), torch.ones_like(outputs["gain"]), outputs["room"])
            heard = gain.square() * losses.power_of(torch.view_as_real(batch["noisy"]))
            terms["room"] = _ROOM_WEIGHT * self._level_error(heard, batch["with_room"])
        if settings.perceptual_weight:
            shortfall = losses.snr_shortfall((sounds[0] - sounds[1]).square().mean(1))
            heard = self.perceptual(shortfall, *map(losses.power_of, spectra[1]))
            terms["perceptual"] = _PERCEPTUAL_WEIGHT * settings.perceptual_weight * heard
        if self.recogniser:
            # It is slow, so it hears every other example.
            misheard = self.recogniser(*(each[::2] for each in sounds))
            terms["recogniser"] = _RECOGNISER_WEIGHT * settings.recogniser_weight * misheard
        return terms

    def loss(self, outputs: Batch, batch: Batch) -> Tensor:
        return torch.stack(list(self.terms(outputs, batch).values())).sum()


def train(run: TrainingRun, blank: Model) -> Model:
    task = MasknetTask(blank)
    model, settings = train_network(task, run, blank), task.settings
    if not settings.int8:
        return model
    # Whatever it has just learnt, it must still meet every kind of recording.
    scenes = SceneMaker(run.training, settings.model_copy(update={"variety": 0.8}), run.stft_size)
    drawn = (scenes.make(np.random.default_rng([run.seed, number])) for number in range(_CALIBRATION_SCENES))
    examples = (task.design.inputs((scene.speech + scene.noise)[None]) for scene in drawn)
    return Model(model.header, model.tensors | {int8.RANGES: measure_ranges(task.design, model.tensors, examples)})

"""Errors as a listener weighs them, after the models behind PESQ and STOI.

Spectra are powers, (examples, frames, bins), of speech at unit power. Each measure gives a value an example.
"""

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

_BARK_STEP = 0.45
_SPEECH_DB = 92.4  # Where P.862.2 puts speech, its input filter's gain included.
_FLOOR_DB = 60  # Under the speech. No recording is more silent than that, though a mixed scene can be.
_SPOKEN_POWER = 1e7
_LARGEST_DISTURBANCE = 45
_BURST_SECONDS = 0.32
_ENVELOPE_SECONDS = 0.384
_ENVELOPE_CEILING = 1 + 10 ** (15 / 20)


def _bark(khz: NDArray[np.float64]) -> NDArray[np.float64]:
    """Zwicker and Terhardt's formula."""
    bark: NDArray[np.float64] = 13 * np.arctan(0.76 * khz) + 3.5 * np.arctan((khz / 7.5) ** 2)
    return bark


def _grouping(band_of_bin: NDArray[np.float64]) -> NDArray[np.float64]:
    """(bins, bands), which adds up the bins of each band. Bins in a negative band are left out."""
    grouping: NDArray[np.float64] = 1.0 * (band_of_bin[:, None] == np.unique(band_of_bin[band_of_bin >= 0]))
    return grouping


def _constant(values: ArrayLike) -> nn.Buffer:
    return nn.Buffer(torch.tensor(values, dtype=torch.float32), persistent=False)


def _stretches(frames: Tensor, size: int, overlap: int) -> Tensor:
    """Runs of frames along a new last axis. Each frame is in `overlap` of them."""
    size = min(max(2, size), frames.shape[1])
    return frames.unfold(1, size, max(1, size // overlap))


class Disturbance(nn.Module):
    """The PESQ points that are lost: the steps of ITU-T P.862 without its alignment in time, made smooth."""

    def __init__(self, bins: int, rate: int, step_seconds: float) -> None:
        super().__init__()
        self._burst_frames = round(_BURST_SECONDS / step_seconds)
        khz, step = np.linspace(0, rate / 2000, bins, retstep=True)
        bands = _grouping(np.where(khz > 0, _bark(khz) // _BARK_STEP, -1))
        widths = (_bark(khz + step / 2) - _bark(khz - step / 2)) @ bands
        centres = khz @ bands / bands.sum(0)
        quiet_db = 3.64 * centres**-0.8 - 6.5 * np.exp(-0.6 * (centres - 3.3) ** 2)  # Terhardt.
        high_pass = khz**4 / (khz**4 + 0.1**4)
        self.to_density = _constant(bands * high_pass[:, None] * _BARK_STEP / widths)
        self.widths = _constant(widths)
        self.threshold = _constant(10 ** ((np.minimum(quiet_db, 60) - 3) / 10))
        self.exponent = _constant(0.23 * np.clip(6 / (_bark(centres) + 2), 1, 2) ** 0.15)
        self.speech_band = _constant(1.0 * ((khz > 0.33) & (khz < 3.3)))

    def forward(self, estimate: Tensor, clean: Tensor) -> Tensor:
        heard, meant = self._adapted(self._density(estimate), self._density(clean))
        loud, wanted = self._loudness(heard), self._loudness(meant)
        audible = ((loud - wanted).abs() - 0.25 * torch.minimum(loud, wanted)).clamp_min(0) * self.widths
        either_way = (self.widths.sum() * audible.square().sum(2) + 1e-6).sqrt()
        # Added sound counts for more than lost sound, and any error for more in a quiet frame.
        excess = ((heard + 50) / (meant + 50)) ** 1.2
        added = (audible * excess.clamp_max(12) * ((excess - 2) / 2).clamp(0, 1)).sum(2)
        weight = ((meant.sum(2) + 1e5) / _SPOKEN_POWER) ** -0.04
        raw = 4.5 - 0.1 * self._over_time(either_way * weight) - 0.031 * self._over_time(added * weight)
        return 3.645 - 4 * torch.sigmoid(1.3669 * raw - 3.8224)  # P.862.2's mapping, from its top.

    def _density(self, power: Tensor) -> Tensor:
        """At a listening level of its own, or a network would learn that all is forgiven a quieter output."""
        level = (power @ self.speech_band).mean(1).clamp_min(1e-2)[:, None, None]
        floor = 10 ** (-_FLOOR_DB / 10) / len(self.widths)
        density: Tensor = (power @ self.to_density / level + floor) * 10 ** (_SPEECH_DB / 10)
        return density

    @staticmethod
    def _adapted(heard: Tensor, meant: Tensor) -> tuple[Tensor, Tensor]:
        """A listener gets used to a steady colouring, and in part to changes of gain."""
        spoken = meant.sum(2, keepdim=True) > _SPOKEN_POWER
        colour = ((heard * spoken).mean(1, keepdim=True) + 1e3) / ((meant * spoken).mean(1, keepdim=True) + 1e3)
        meant = meant * colour.clamp(0.01, 100)
        gain = (meant.sum(2, keepdim=True) + 5e3) / (heard.sum(2, keepdim=True) + 5e3)
        gain = gain.lerp(torch.cat([gain[:, :1], gain[:, :-1]], 1), 0.2)
        return heard * gain.clamp(3e-4, 5), meant

    def _loudness(self, density: Tensor) -> Tensor:
        """Zwicker's law."""
        excess = torch.expm1(self.exponent * torch.log(0.5 + 0.5 * density / self.threshold))
        loudness: Tensor = 0.187 * (2 * self.threshold) ** self.exponent * excess.clamp_min(0)
        return loudness

    def _over_time(self, frames: Tensor) -> Tensor:
        """Bursts count for more than their share. Past the cap, a frame keeps a little gradient."""
        beyond = (frames / _LARGEST_DISTURBANCE - 1).clamp_min(0)
        capped = frames.clamp_max(_LARGEST_DISTURBANCE) + 0.2 * _LARGEST_DISTURBANCE * torch.log1p(beyond)
        return (_stretches(capped, self._burst_frames, 2).pow(6).mean(2) + 1e-9).pow(1 / 3).mean(1).sqrt()


class EnvelopeMismatch(nn.Module):
    """The STOI that is lost: one minus the correlation of the bands' envelopes, where there is speech."""

    def __init__(self, bins: int, rate: int, step_seconds: float) -> None:
        super().__init__()
        self._frames = round(_ENVELOPE_SECONDS / step_seconds)
        khz = np.maximum(np.linspace(0, rate / 2000, bins), 0.015)
        thirds = np.where((khz > 0.134) & (khz < 4.3), np.round(3 * np.log2(khz / 0.15)), -1)
        self.third_octaves = _constant(_grouping(thirds))

    def forward(self, estimate: Tensor, clean: Tensor) -> Tensor:
        heard, meant = (_stretches((x @ self.third_octaves + 1e-12).sqrt(), self._frames, 3) for x in (estimate, clean))
        heard = heard * meant.norm(dim=3, keepdim=True) / heard.norm(dim=3, keepdim=True)
        heard = torch.minimum(heard, _ENVELOPE_CEILING * meant)
        heard, meant = heard - heard.mean(3, keepdim=True), meant - meant.mean(3, keepdim=True)
        spread = meant.square().sum(3)
        correlation = (heard * meant).sum(3) / (heard.square().sum(3) * spread + 1e-20).sqrt()
        spoken = (spread.sum(2, keepdim=True) > 1e-2) & (spread > 1e-8)
        mismatch: Tensor = ((1 - correlation) * spoken).sum((1, 2)) / spoken.sum((1, 2)).clamp_min(1)
        return mismatch

"""How far a masked spectrum is from the clean one, by several measures. Spectra are (examples, frames, bins)."""

import numpy as np
import torch
from torch import Tensor, nn

from unhiss.arrays import Floats, Spectrum
from unhiss.methods.interface import Window
from unhiss.methods.neural.hearing import Disturbance, EnvelopeMismatch
from unhiss.stft import windows

COMPRESSION = 0.3
_HIGHEST_SNR_DB = 35


def phase_cosine(noisy: Spectrum, clean: Spectrum) -> Floats:
    """How far the noisy phase, which a real mask keeps, agrees with the clean one."""
    cosine: Floats = (noisy.real * clean.real + noisy.imag * clean.imag) / (np.abs(noisy) * np.abs(clean) + 1e-20)
    return cosine


def compressed_error(estimate: Tensor, clean: Tensor, cosine: Tensor) -> Tensor:
    """Between compressed magnitudes. Three tenths of it count the phase, which the mask cannot mend."""
    return ((estimate - clean).square() + 0.3 * 2 * estimate * clean * (1 - cosine)).mean()


def snr_shortfall(estimate: Tensor, clean: Tensor, cosine: Tensor) -> Tensor:
    """In dB, from the magnitudes of speech at unit power."""
    error = (estimate * (estimate - 2 * clean * cosine) + clean.square()).sum(2).mean(1)
    return 10 * torch.log10(error.clamp_min(0) * 10 ** (_HIGHEST_SNR_DB / 10) + 1).mean()


def played_power(spectrum: Tensor, window: Window) -> Tensor:
    """The power spectrum of the sound that a complex one turns into, without its first and last frame.

    Masked frames disagree where they overlap, so what is played differs from them, most of all in weak bands.
    """
    hop = spectrum.shape[2] - 1
    synthesis, analysis = (
        torch.tensor(each, device=spectrum.device)
        for each in (windows(2 * hop, window)[1], windows(2 * hop, "hann")[0])
    )
    frames = torch.fft.irfft(spectrum) * synthesis
    hops = frames[:, :-1, hop:] + frames[:, 1:, :hop]
    played = torch.fft.rfft(torch.cat([hops[:, :-1], hops[:, 1:]], 2) * analysis)
    power: Tensor = played.real.square() + played.imag.square()
    return power


class Perceptual(nn.Module):
    """The terms after SNR, PESQ and STOI. The first keeps the level and the colour, which the others forgive."""

    def __init__(self, bins: int, rate: int, step_seconds: float) -> None:
        super().__init__()
        self.disturbance = Disturbance(bins, rate, step_seconds)
        self.envelopes = EnvelopeMismatch(bins, rate, step_seconds)

    def forward(self, shortfall_db: Tensor, power: Tensor, clean_power: Tensor) -> Tensor:
        heard: Tensor = self.disturbance(power, clean_power) + 6 * self.envelopes(power, clean_power)
        return 0.35 * shortfall_db + 2 * heard.mean()

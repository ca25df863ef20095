"""How far an estimate is from the clean speech, by several measures.

Spectra are (examples, frames, bins) and sounds (examples, samples), of speech at unit power.
"""

import torch
from torch import Tensor, nn

from unhiss.audio.stft import windows
from unhiss.base.settings import Window
from unhiss.training.neural.hearing import Disturbance, EnvelopeMismatch
from unhiss.training.neural.replay import constant_on

_COMPRESSION = 0.3
_FLOOR = 1e-7  # In power, under the mean bin of speech.
_PHASE_SHARE = 0.3
_LOST_WEIGHT = 1.6  # Speech that is removed does more harm than noise that is left.
_HIGHEST_SNR_DB = 35
_INAUDIBLE_TREBLE = 1e-7  # A bin's power, which over a kilohertz lies 55 dB under the speech.
_HISS_WEIGHT = 5  # In the treble, hiss that comes and goes with the words is heard sooner than dullness.


def played(spectrum: Tensor, window: Window) -> Tensor:
    """The sound that a spectrum turns into. Filtered frames disagree where they overlap, so it differs from them."""
    hop = spectrum.shape[2] - 1
    frames = torch.fft.irfft(spectrum) * constant_on(spectrum.device, windows(2 * hop, window)[1])
    sound: Tensor = (frames[:, :-1, hop:] + frames[:, 1:, :hop]).flatten(1)
    return sound


def analysed(sound: Tensor, size: int) -> Tensor:
    """In Hann frames that lie between those that the sound was made of. Real and imaginary parts come last."""
    frames = sound[:, size // 4 :].unfold(1, size, size // 2)
    return torch.view_as_real(torch.fft.rfft(frames * constant_on(sound.device, windows(size, "hann")[0])))


def power_of(parts: Tensor) -> Tensor:
    real, imaginary = parts.unbind(-1)
    return real.square() + imaginary.square()


def compressed(power: Tensor, bins: int) -> Tensor:
    """The magnitude to the power 0.3, which is near to how loud it is."""
    return (power * bins + _FLOOR).log().mul(_COMPRESSION / 2).exp()


def spectral_error(estimate: Tensor, clean: Tensor) -> Tensor:
    """The mean square, for each example, between two compressed spectra from `analysed`, in part with their phase."""
    bins = estimate.shape[2]
    powers = power_of(estimate), power_of(clean)
    heard, meant = (compressed(each, bins) for each in powers)
    product = estimate[..., 0] * clean[..., 0] + estimate[..., 1] * clean[..., 1] + _FLOOR / bins
    cosine = product * ((powers[0] + _FLOOR / bins) * (powers[1] + _FLOOR / bins)).rsqrt()
    difference = meant - heard
    level = difference.square() + (_LOST_WEIGHT - 1) * difference.relu().square()
    return (level + 2 * _PHASE_SHARE * heard * meant * (1 - cosine)).mean((1, 2))


def treble_error(power: Tensor, clean_power: Tensor) -> Tensor:
    """The mean of each example's RMS error in dB, between the mean powers of wide bands."""
    excess = 10 * ((power + _INAUDIBLE_TREBLE) / (clean_power + _INAUDIBLE_TREBLE)).log10()
    return ((excess.square() + (_HISS_WEIGHT - 1) * excess.relu().square()).mean((1, 2)) + 0.25).sqrt().mean()


def snr_shortfall(error_power: Tensor) -> Tensor:
    """In dB, from the power of each example's error."""
    return 10 * torch.log10(error_power.clamp_min(0) * 10 ** (_HIGHEST_SNR_DB / 10) + 1).mean()


class Perceptual(nn.Module):
    """The terms after PESQ and STOI. They forgive a change of level or colour, so a term after SNR goes with them."""

    def __init__(self, bins: int, rate: int, step_seconds: float) -> None:
        super().__init__()
        self.disturbance = Disturbance(bins, rate, step_seconds)
        self.envelopes = EnvelopeMismatch(bins, rate, step_seconds)

    def forward(self, shortfall_db: Tensor, power: Tensor, clean_power: Tensor) -> Tensor:
        heard: Tensor = self.disturbance(power, clean_power) + 6 * self.envelopes(power, clean_power)
        return 0.35 * shortfall_db + 2 * heard.mean()

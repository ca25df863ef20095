"""How far a masked spectrum is from the clean one, by several measures. Spectra are (examples, frames, bins)."""

import numpy as np
import torch
from torch import Tensor, nn

from unhiss.arrays import Floats, Spectrum

COMPRESSION = 0.3
_BARK_STEP = 0.45
_SPEECH_DB_SPL = 76
_LOUDNESS_EXPONENT = 0.23
_BURST_SECONDS = 0.32
_ENVELOPE_SECONDS = 0.384


def phase_cosine(noisy: Spectrum, clean: Spectrum) -> Floats:
    """How far the noisy phase, which a real mask keeps, agrees with the clean one."""
    cosine: Floats = (noisy.real * clean.real + noisy.imag * clean.imag) / (np.abs(noisy) * np.abs(clean) + 1e-20)
    return cosine


def compressed_error(estimate: Tensor, clean: Tensor, cosine: Tensor) -> Tensor:
    """Between compressed magnitudes. Three tenths of it count the phase, which the mask cannot mend."""
    return ((estimate - clean).square() + 0.3 * 2 * estimate * clean * (1 - cosine)).mean()


def negative_snr(estimate: Tensor, clean: Tensor, cosine: Tensor) -> Tensor:
    """In dB, for speech at unit power. It levels off at 35 dB."""
    error = (estimate * (estimate - 2 * clean * cosine) + clean.square()).sum(2).mean(1)
    return 10 * torch.log10(error.clamp_min(0) + 10**-3.5).mean()


def _grouping(band_of_bin: np.ndarray) -> Tensor:
    """(bins, bands), which adds up the bins of each band. Bins in a negative band are left out."""
    return torch.tensor(band_of_bin[:, None] == np.unique(band_of_bin[band_of_bin >= 0]), dtype=torch.float32)


class Hearing(nn.Module):
    """Errors as a listener weighs them, after the models behind PESQ and STOI."""

    bark_bands: Tensor
    threshold: Tensor
    third_octaves: Tensor

    def __init__(self, bins: int, rate: int, step_seconds: float) -> None:
        super().__init__()
        self._burst_frames, self._envelope_frames = (
            max(2, round(seconds / step_seconds)) for seconds in (_BURST_SECONDS, _ENVELOPE_SECONDS)
        )
        khz = np.maximum(np.linspace(0, rate / 2000, bins), 0.015)
        bark = 13 * np.arctan(0.76 * khz) + 3.5 * np.arctan((khz / 7.5) ** 2)
        bands = _grouping(np.where(khz > 0.08, bark // _BARK_STEP, -1))
        centres = (torch.tensor(khz, dtype=torch.float32) @ bands) / bands.sum(0)
        quiet_db = 3.64 * centres**-0.8 - 6.5 * torch.exp(-0.6 * (centres - 3.3) ** 2) + 1e-3 * centres**4  # Terhardt.
        thirds = np.where((khz > 0.134) & (khz < 4.3), np.round(3 * np.log2(khz / 0.15)), -1)
        self.register_buffer("bark_bands", bands * 10 ** (_SPEECH_DB_SPL / 10), persistent=False)
        self.register_buffer("threshold", 10 ** (quiet_db.clamp_max(60) / 10), persistent=False)
        self.register_buffer("third_octaves", _grouping(thirds), persistent=False)

    def forward(self, estimate: Tensor, clean: Tensor, cosine: Tensor) -> Tensor:
        """From magnitudes, for speech at unit power."""
        power, clean_power = estimate.square(), clean.square()
        return (
            0.07 * (negative_snr(estimate, clean, cosine) + 35)
            + 0.6 * self.disturbance(power, clean_power)
            + 4 * self.envelope_mismatch(power, clean_power)
        )

    def _loudness(self, bands: Tensor) -> Tensor:
        """Zwicker's law."""
        excess = (0.5 + 0.5 * bands / self.threshold) ** _LOUDNESS_EXPONENT - 1
        return 0.187 * (2 * self.threshold) ** _LOUDNESS_EXPONENT * excess.clamp_min(0)

    def disturbance(self, estimate: Tensor, clean: Tensor) -> Tensor:
        """Roughly in PESQ points. Added sound counts for more than lost sound, and bursts for more than their share."""
        # A floor 58 dB under the speech: no reference is more silent than that.
        floor = 10 ** ((_SPEECH_DB_SPL - 58) / 10) / len(self.threshold)
        heard, meant = estimate @ self.bark_bands + floor, clean @ self.bark_bands + floor
        loud, wanted = self._loudness(heard), self._loudness(meant)
        audible = ((loud - wanted).abs() - 0.25 * torch.minimum(loud, wanted)).clamp_min(0)
        excess = ((heard + 50) / (meant + 50)) ** 1.2
        added = excess.clamp_max(12) * ((excess - 1.5) / 2).clamp(0, 1)
        either_way = 14 * (audible.square().mean(2) + 1e-6).sqrt()
        return (0.1 * self._over_time(either_way) + 0.031 * self._over_time(21 * (audible * added).mean(2))).mean()

    def envelope_mismatch(self, estimate: Tensor, clean: Tensor) -> Tensor:
        """One minus the correlation of the bands' envelopes over 400 ms, where there is speech."""
        size = min(self._envelope_frames, clean.shape[1])

        def segments(power: Tensor) -> Tensor:
            envelopes = (power @ self.third_octaves + 1e-9).sqrt().unfold(1, size, max(1, size // 3))
            return envelopes - envelopes.mean(3, keepdim=True)

        heard, meant = segments(estimate), segments(clean)
        spread = meant.square().sum(3)
        correlation = (heard * meant).sum(3) / (heard.square().sum(3) * spread + 1e-14).sqrt()
        spoken = (spread.sum(2, keepdim=True) > 1e-2) & (spread > 1e-6)
        return ((1 - correlation) * spoken).sum() / spoken.sum().clamp_min(1)

    def _over_time(self, frames: Tensor) -> Tensor:
        size = min(self._burst_frames, frames.shape[1])
        softened = 45 * torch.log1p(frames / 45)
        bursts = (softened.unfold(1, size, max(1, size // 2)).pow(6).mean(2) + 1e-9).pow(1 / 3)
        return bursts.mean(1).sqrt()

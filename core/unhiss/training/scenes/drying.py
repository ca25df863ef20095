"""Clean speech without its own faint hiss and reverberation, which a model would otherwise learn to leave."""

import numpy as np

from unhiss.audio.level import TINY
from unhiss.audio.stft import frame_size, istft, stft
from unhiss.base.arrays import Floats

_FRAME_SECONDS = 0.024
_QUIET_SHARE = 0.1
_LOUDEST_FLOOR = 1e-3  # Of the mean power. With no pause, as in a held note, the quietest frames are the voice.
_FLOOR_MARGIN = 3
_TAIL = {3: 0.01, 5: 0.003}  # The share of a frame's power that a small room gives back so many frames later.
_LOWEST_GAIN = 0.1


def _smoothed(power: Floats) -> Floats:
    padded = np.pad(power, 1, "edge")
    across = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    smooth: Floats = (across[:-2] + 2 * across[1:-1] + across[2:]) / 12
    return smooth


def dried(voice: Floats, rate: int) -> Floats:
    """A Wiener filter does, since all that it removes lies some 30 dB under the voice."""
    spectrum = stft(voice, frame_size(_FRAME_SECONDS, rate))
    power = np.square(np.abs(spectrum))
    levels, smooth = power.sum(1), _smoothed(power)
    floor = power[np.argsort(levels)[: max(1, int(_QUIET_SHARE * len(levels)))]].mean(0)
    floor *= min(1, _LOUDEST_FLOOR * levels.mean() / (floor.sum() + TINY))
    whole = smooth + _FLOOR_MARGIN * floor + TINY
    for frames, share in _TAIL.items():
        whole[frames:] += share * smooth[:-frames]
    return istft(spectrum * np.maximum(smooth / whole, _LOWEST_GAIN), len(voice))

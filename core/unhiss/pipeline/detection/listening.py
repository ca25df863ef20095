"""The detector over all the channels of a window."""

from typing import NamedTuple

import numpy as np

from unhiss.audio.level import TINY
from unhiss.base.arrays import Floats, Samples, Spectrum
from unhiss.pipeline.detection.detector import Heard, hear
from unhiss.pipeline.detection.frames import Grid, powers
from unhiss.pipeline.linkage import LIKENESS_SECONDS, linkage
from unhiss.pipeline.options import ChannelMode


class Hearing(NamedTuple):
    channels: tuple[int, ...]
    """None of them stands for all."""
    spectrum: Spectrum
    power: Floats
    scale: float
    """Turns `power` into the signal's."""
    heard: Heard


def listen(samples: Samples, grid: Grid, mode: ChannelMode) -> list[Hearing]:
    """One for channels that carry the same sound, or else one for each. The samples must begin at a step."""
    spectra = [grid.spectrum(channel) for channel in samples.T]
    each, scale = powers(spectra)
    if len(spectra) == 1:
        return [Hearing((), spectra[0], each[0], scale, hear(each[0]))]
    radius = round(LIKENESS_SECONDS * grid.rate / grid.hop)
    if mode == "linked" or (mode == "auto" and linkage(np.sqrt(np.stack(each)), radius).min() > 0):
        power = np.mean(each, axis=0)
        loudest = max(range(len(each)), key=lambda number: each[number].sum() + TINY)
        return [Hearing((), spectra[loudest], power, scale, hear(power))]
    return [Hearing((number,), spectra[number], power, scale, hear(power)) for number, power in enumerate(each)]

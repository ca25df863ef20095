"""Several channels: under one filter where they carry the same voices, and each on its own where they do not."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from unhiss.audio.level import runs, widened
from unhiss.base.arrays import Spectrum
from unhiss.pipeline.linkage import linkage
from unhiss.pipeline.options import ChannelMode


def clean_channels(
    spectrum: Spectrum, clean: Callable[[Spectrum], Spectrum], mode: ChannelMode, radius: int, context: int
) -> Spectrum:
    """Spectra are (channels, frames, bins). `clean` links the channels that it is given, and needs `context` frames."""
    if len(spectrum) == 1 or mode == "linked":
        return clean(spectrum)
    weight = linkage(spectrum, radius) if mode == "auto" else np.zeros(spectrum.shape[1], np.float32)
    if weight.min() == 1:
        return clean(spectrum)

    def parts(needed: NDArray[np.bool_]) -> list[slice]:
        return [slice(*each) for each in runs(widened(needed, context))]

    cleaned = np.zeros_like(spectrum)
    for part in parts(weight < 1):
        for channel in range(len(spectrum)):
            cleaned[channel, part] = clean(spectrum[channel, None, part])[0]
    for part in parts(weight > 0):
        cleaned[:, part] += weight[part, None] * (clean(spectrum[:, part]) - cleaned[:, part])
    return cleaned

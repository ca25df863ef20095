"""The detector over a whole recording, in flat memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unhiss.audio.blocks import with_context
from unhiss.audio.loudness import ear_weights
from unhiss.base.arrays import Floats, Samples
from unhiss.pipeline.detection import detector, stretches
from unhiss.pipeline.detection.detector import Heard
from unhiss.pipeline.detection.features import step_power
from unhiss.pipeline.detection.frames import Grid
from unhiss.pipeline.detection.listening import listen
from unhiss.pipeline.options import ChannelMode

_WINDOW_STEPS, _WINDOW_VALUES = 1_000, 6_000_000


class Steps(NamedTuple):
    """A value for each step of 64 ms and each channel. Channels that carry the same sound have the same values."""

    heard: Heard
    kept: NDArray[np.bool_]
    loudness: Floats
    """The power, weighted for the ear."""


def hear_windows(
    blocks: Iterable[Samples], rate: int, channels: int, mode: ChannelMode
) -> Iterator[tuple[Samples, Steps]]:
    """Each part of the recording, with its steps."""
    grid, reach = Grid(rate), detector.REACH + stretches.REACH // 4
    size = max(reach, min(_WINDOW_STEPS, _WINDOW_VALUES // (channels * grid.step)))
    for window, keep in with_context(blocks, size * grid.step, reach * grid.step):
        columns = []
        for each in listen(window, grid, mode):
            weights = ear_weights(np.arange(each.power.shape[1]) * grid.bin_hz, rate).astype(np.float32)
            loudness = each.scale * step_power(each.power * weights).astype(np.float64)
            columns += [[*each.heard, stretches.kept_steps(each.heard, loudness), loudness]] * (
                len(each.channels) or channels
            )
        *heard, kept, loudness = (
            np.array(columns).T[keep.start // grid.step : -(-keep.stop // grid.step)].swapaxes(0, 1)
        )
        yield window[keep], Steps(Heard(*heard), kept > 0, loudness)

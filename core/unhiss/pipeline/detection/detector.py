"""A small network that tells, for each step of time, what can be heard."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from unhiss.base.arrays import Floats, Tensors
from unhiss.methods.devices import open_session
from unhiss.methods.neural.layers import Layers, Value
from unhiss.methods.neural.onnx_graph import serialised, trace
from unhiss.models import BUNDLED
from unhiss.models.file import SUFFIX, read_tensors
from unhiss.pipeline.detection import features

WEIGHTS = BUNDLED.with_name(f"detector{SUFFIX}")
CHANCES = 6
DB_SCALE = 10
_CHANNELS = 64
_DILATIONS = (1, 2, 4, 8, 16, 1)
REACH = features.RADIUS + sum(_DILATIONS) // 2
"""In steps. What lies further off hardly counts."""


class Heard(NamedTuple):
    """A value for each step. The first CHANCES are probabilities."""

    speech: Floats
    talk: Floats
    """Someone is talking, louder than all that is to be kept. It holds through the gaps between words."""
    music: Floats
    singing: Floats
    applause: Floats
    laughter: Floats
    room_db: Floats
    """Late reverberation, against the voice."""


class DetectorDesign:
    input_sizes: ClassVar[Mapping[str, int]] = {"features": features.SIZE}

    def outputs(self, layers: Layers, inputs: Mapping[str, Value]) -> dict[str, Value]:
        x = layers.conv("enter", layers.to_maps(inputs["features"], 1), _CHANNELS)
        for number, dilation in enumerate(_DILATIONS):
            spread = layers.conv(f"blocks.{number}.spread", x, _CHANNELS, (3, 1), dilation=dilation).relu_()
            x = layers.conv(f"blocks.{number}.mix", spread, _CHANNELS, bias=False, silent=True, onto=x)
        hidden = layers.conv("gather", x, _CHANNELS).relu_()
        return {"heard": layers.to_rows(layers.conv("leave", hidden, len(Heard._fields)))}


def session_of(tensors: Tensors) -> Any:
    return open_session(serialised(trace(DetectorDesign()).holding(tensors)), "cpu")


@cache
def _bundled() -> Any:
    return session_of(read_tensors(WEIGHTS))


def hear(power: Floats) -> Heard:
    """From the power of `Grid.spectrum`."""
    rows = features.features(power)
    values = _bundled().run(None, {"features": rows[None]})[0][0].T
    chances = (0.5 + 0.5 * np.tanh(values[:CHANCES] / 2)) * rows[:, -1]  # Digital silence holds nothing.
    return Heard(*chances, *values[CHANCES:] * DB_SCALE)

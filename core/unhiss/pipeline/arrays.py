"""Enhancing samples that are in memory."""

import numpy as np

from unhiss.audio.held import Held
from unhiss.audio.info import AudioInfo
from unhiss.audio.reader import check_shape, check_values
from unhiss.base.errors import UsageError
from unhiss.base.settings import Device
from unhiss.methods.catalogue import ModelLike, load_model
from unhiss.pipeline.options import DEFAULT_OPTIONS, EnhanceOptions
from unhiss.pipeline.plan import plan_stages
from unhiss.pipeline.runner import Runner

_FOR_FILES_ONLY = ("format", "bit_rate", "tracks", "range", "raw", "noise_from", "skip_above_snr")

MODEL_ALONE = EnhanceOptions.model_validate({"keep": "speech", "leave": "clipping,clicks"})
"""Nothing is kept or repaired beside the model, for judging it or learning from it."""


def enhance_array[Array](
    samples: Array,
    rate: int,
    *,
    model: ModelLike = None,
    options: EnhanceOptions = DEFAULT_OPTIONS,
    device: Device = "auto",
    channel_axis: int | None = None,
) -> Array:
    """Clean a numpy array or a torch tensor, of floats or integers. The result has the same kind, shape and type.

    Of two axes the shorter one is the channels, unless `channel_axis` says which is.
    """
    if given := [name for name in _FOR_FILES_ONLY if getattr(options, name) is not None]:
        raise UsageError(f"these options apply to files only: {', '.join(given)}")
    held = Held.of(samples, channel_axis)
    length, channels = held.block.shape
    check_shape(rate, channels)
    check_values(held.block, rate)
    info = AudioInfo("RAW", "FLOAT", rate, channels, length)
    runner = Runner(plan_stages(options, load_model(model), info, device).stages, rate, channels)
    cleaned: Array = held.alike(np.concatenate(list(runner.run([held.block]))))
    return cleaned

"""Enhancing samples that are in memory."""

import numpy as np

from unhiss.audio.info import AudioInfo
from unhiss.audio.reader import check_shape, check_values
from unhiss.base.arrays import Samples
from unhiss.base.errors import InputError, UsageError
from unhiss.base.settings import Device
from unhiss.methods.catalogue import ModelLike, load_model
from unhiss.pipeline.options import DEFAULT_OPTIONS, EnhanceOptions
from unhiss.pipeline.plan import plan_stages
from unhiss.pipeline.runner import Runner

_FOR_FILES_ONLY = ("format", "bit_rate", "tracks", "range", "raw", "noise_from", "loudness")


def enhance_array(
    samples: Samples,
    rate: int,
    *,
    model: ModelLike = None,
    options: EnhanceOptions = DEFAULT_OPTIONS,
    device: Device = "auto",
) -> Samples:
    """Clean float samples, (samples,) or (samples, channels). The result has the same shape and type."""
    if given := [name for name in _FOR_FILES_ONLY if getattr(options, name) is not None]:
        raise UsageError(f"these options apply to files only: {', '.join(given)}")
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2) or not samples.size:
        raise InputError("samples must be floats, shaped (samples,) or (samples, channels), and not empty")
    block = samples.reshape(len(samples), -1)
    check_shape(rate, block.shape[1])
    check_values(block, rate)
    info = AudioInfo("RAW", "FLOAT", rate, block.shape[1], len(block))
    runner = Runner(plan_stages(options, load_model(model), info, device).stages, rate, info.channels)
    cleaned = np.concatenate(list(runner.run([block])))
    return cleaned.astype(samples.dtype, copy=False).reshape(samples.shape)

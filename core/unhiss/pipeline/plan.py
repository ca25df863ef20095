"""From options to stages."""

from unhiss.base.settings import Device
from unhiss.methods.model import Model
from unhiss.pipeline.options import EnhanceOptions
from unhiss.pipeline.stage import Stage
from unhiss.pipeline.stages.dehum import Dehum
from unhiss.pipeline.stages.denoise import Denoise
from unhiss.pipeline.stages.limit import Limit


def plan_stages(options: EnhanceOptions, model: Model, rate: int, channels: int, device: Device) -> list[Stage]:
    stages: list[Stage] = []
    if options.max_attenuation != 0:
        if model.header.settings.get("dehum"):
            stages.append(Dehum(rate))
        stages.append(Denoise(model, rate, channels, options.channels, device))
    if options.max_attenuation:
        stages.append(Limit(options.max_attenuation))
    if options.loudness is not None:
        from unhiss.pipeline.stages.loudness import Loudness  # scipy.signal is slow to load.

        stages.append(Loudness(options.loudness, rate, channels))
    return stages

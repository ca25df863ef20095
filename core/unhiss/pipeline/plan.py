"""From options to stages."""

from typing import NamedTuple

from unhiss.audio.info import AudioInfo
from unhiss.audio.speakers import dialogue_channel
from unhiss.base.settings import Device
from unhiss.methods.model import Model
from unhiss.pipeline.options import EnhanceOptions, picked
from unhiss.pipeline.stage import Stage
from unhiss.pipeline.stages.dehum import Dehum
from unhiss.pipeline.stages.denoise import Denoise
from unhiss.pipeline.stages.limit import Limit
from unhiss.pipeline.stages.offset import RemoveOffset
from unhiss.pipeline.stages.only_channels import OnlyChannels


class Plan(NamedTuple):
    stages: list[Stage]
    notes: list[str]


def plan_stages(
    options: EnhanceOptions, model: Model, source: AudioInfo, device: Device, written: AudioInfo | None = None
) -> Plan:
    """`written` is how the result will be stored."""
    rate, (channels, notes) = source.rate, _channels_to_clean(options, source)
    stages: list[Stage] = []
    if options.max_attenuation != 0:
        stages.append(RemoveOffset(rate))
        if model.header.settings.get("dehum"):
            stages.append(Dehum(rate))
        stages.append(Denoise(model, rate, len(channels), options.channels, device))
    if options.max_attenuation:
        stages.append(Limit(options.max_attenuation))
    if len(channels) < source.channels:
        stages = [OnlyChannels(stage, channels) for stage in stages]
    if options.loudness is not None:
        from unhiss.pipeline.stages.loudness import Loudness  # scipy.signal is slow to load.

        stages.append(Loudness(options.loudness, source, written or source))
    return Plan(stages, notes)


def _channels_to_clean(options: EnhanceOptions, source: AudioInfo) -> tuple[list[int], list[str]]:
    centre = dialogue_channel(source.speakers)
    if options.only_channels or centre is None:
        return picked(options.only_channels or "all", source.channels, "channel"), []
    note = f"of this surround mix only the centre, channel {centre + 1}, was cleaned; only_channels picks others"
    return [centre], [note] if options.max_attenuation != 0 else []

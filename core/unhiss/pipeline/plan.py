"""From options to stages."""

from typing import NamedTuple

from unhiss.audio.info import AudioInfo
from unhiss.audio.speakers import dialogue_channel
from unhiss.base.settings import Device
from unhiss.methods.model import Model
from unhiss.methods.neural.settings import MasknetSettings
from unhiss.pipeline.options import EnhanceOptions, picked
from unhiss.pipeline.stage import Stage
from unhiss.pipeline.stages.by_channels import ByChannels
from unhiss.pipeline.stages.dehum import Dehum
from unhiss.pipeline.stages.denoise import Denoise
from unhiss.pipeline.stages.limit import Limit
from unhiss.pipeline.stages.offset import RemoveOffset

_CHANNELS_AT_ONCE = 8  # A wider recording is cleaned in groups, since its spectrum would take gigabytes.


class Plan(NamedTuple):
    stages: list[Stage]
    notes: list[str]


def plan_stages(
    options: EnhanceOptions, model: Model, source: AudioInfo, device: Device, written: AudioInfo | None = None
) -> Plan:
    """`written` is how the result will be stored."""
    channels, notes = _channels_to_clean(options, source)
    size = len(channels) if options.channels == "linked" else _CHANNELS_AT_ONCE
    groups = [channels[start : start + size] for start in range(0, len(channels), size)]
    chains = [_cleaning_stages(options, model, source.rate, len(group), device) for group in groups]
    stages = chains[0]
    if len(groups[0]) < source.channels:
        stages = [ByChannels(alike, groups) for alike in zip(*chains, strict=True)]
    if options.loudness is not None:
        from unhiss.pipeline.stages.loudness import Loudness  # scipy.signal is slow to load.

        stages.append(Loudness(options.loudness, source, written or source))
    return Plan(stages, notes)


def _cleaning_stages(options: EnhanceOptions, model: Model, rate: int, channels: int, device: Device) -> list[Stage]:
    stages: list[Stage] = []
    if options.max_attenuation != 0:
        stages.append(RemoveOffset(rate))
        if isinstance(model.settings, MasknetSettings) and model.settings.dehum:
            stages.append(Dehum(rate))
        stages.append(Denoise(model, rate, channels, options.channels, device))
    if options.max_attenuation:
        stages.append(Limit(options.max_attenuation))
    return stages


def _channels_to_clean(options: EnhanceOptions, source: AudioInfo) -> tuple[list[int], list[str]]:
    centre = dialogue_channel(source.speakers)
    if options.only_channels or centre is None:
        return picked(options.only_channels or "all", source.channels, "channel"), []
    note = f"of this surround mix only the centre, channel {centre + 1}, was cleaned; only_channels picks others"
    return [centre], [note] if options.max_attenuation != 0 else []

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
from unhiss.pipeline.stages.dehum import AroundHum, Dehum
from unhiss.pipeline.stages.denoise import Denoise
from unhiss.pipeline.stages.keep import FindKeepers, Keep
from unhiss.pipeline.stages.level import Level, SpeechLevel
from unhiss.pipeline.stages.limit import Limit
from unhiss.pipeline.stages.loudness import Loudness
from unhiss.pipeline.stages.offset import RemoveOffset
from unhiss.pipeline.stages.repair import Declick, Declip, HoldPeaks

_CHANNELS_AT_ONCE = 8  # A wider recording is cleaned in groups, since its spectrum would take gigabytes.


class Plan(NamedTuple):
    stages: list[Stage]
    notes: list[str]

    @property
    def cleaning(self) -> list[Stage]:
        return [each for each in self.stages if not each.finishes]

    @property
    def finishing(self) -> list[Stage]:
        return [each for each in self.stages if each.finishes]


def plan_stages(
    options: EnhanceOptions,
    model: Model,
    source: AudioInfo,
    device: Device,
    written: AudioInfo | None = None,
    speech_level: SpeechLevel | None = None,
) -> Plan:
    """`written` is how the result will be stored. The sound tracks of a file share one `speech_level`."""
    channels, notes = _channels_to_clean(options, source)
    stages: list[Stage] = []
    if options.max_attenuation != 0:
        size = len(channels) if options.channels == "linked" else _CHANNELS_AT_ONCE
        groups = [channels[start : start + size] for start in range(0, len(channels), size)]
        chains = [_cleaning_stages(options, model, source.rate, len(group), device) for group in groups]
        stages = chains[0] if len(groups[0]) == source.channels else [ByChannels(chains, groups)]
        if "room" in options.left and isinstance(model.settings, MasknetSettings) and not model.settings.room_output:
            notes.append("this model cannot tell a room from noise, so it did not leave it")
    if options.level:
        target = speech_level or SpeechLevel()
        stages.append(Level(source.rate, channels, options.channels, target, limits=options.loudness is None))
    if options.loudness is not None:
        stages.append(Loudness(options.loudness, source, written or source))
    return Plan(stages, notes)


def _cleaning_stages(options: EnhanceOptions, model: Model, rate: int, channels: int, device: Device) -> list[Stage]:
    masknet, left = model.settings if isinstance(model.settings, MasknetSettings) else None, options.left
    keeps, leave_room = options.keep == "all", "room" in left and bool(masknet and masknet.room_output)
    denoise = Denoise(model, rate, channels, options.channels, device, leave_room=leave_room)
    stages: list[Stage | bool | None] = [
        keeps and FindKeepers(rate, options.channels),
        "clipping" not in left and Declip(rate),
        "clicks" not in left and Declick(rate),
        RemoveOffset(rate),
        masknet is not None and masknet.dehum and "hum" not in left and Dehum(rate),
        AroundHum(rate, denoise) if "hum" in left else denoise,
        Limit(options.max_attenuation) if options.max_attenuation else None,
        keeps and Keep(rate),
        # The loudness stage has a limiter of its own, which acts after the gain.
        "clipping" not in left and options.loudness is None and HoldPeaks(rate),
    ]
    return [each for each in stages if isinstance(each, Stage)]


def _channels_to_clean(options: EnhanceOptions, source: AudioInfo) -> tuple[list[int], list[str]]:
    centre = dialogue_channel(source.speakers)
    if options.only_channels or centre is None:
        return picked(options.only_channels or "all", source.channels, "channel"), []
    note = f"of this surround mix only the centre, channel {centre + 1}, was cleaned; only_channels picks others"
    return [centre], [note] if options.max_attenuation != 0 else []

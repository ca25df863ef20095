"""What a user can ask of an enhancement. The command, the API and the page all use this definition."""

import math
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self, get_args

from pydantic import Field, field_validator, model_validator

from unhiss.audio.formats import FormatName, RawFormat
from unhiss.base.errors import InputError
from unhiss.base.settings import Settings

ChannelMode = Literal["auto", "linked", "independent"]
Preset = Literal["podcast", "broadcast", "transcription", "archive"]
PRESETS: dict[Preset, dict[str, Any]] = {
    "podcast": {"level": True, "loudness": -16},
    "broadcast": {"level": True, "loudness": -23},
    "transcription": {"max_attenuation": 8},
    "archive": {"max_attenuation": 8, "leave": "room", "lossless": True},
}
_LEAVABLE = {"clipping": "Clipping", "clicks": "Clicks and dropouts", "hum": "Mains hum", "room": "The room's echo"}
_LATEST_SECONDS = 10**8


class Span(NamedTuple):
    start: float
    end: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read START:END in seconds. Either side may be left out."""
        try:
            start, end = text.split(":")
            span = cls(float(start or 0), float(end or math.inf))
        except ValueError:
            raise ValueError("write START:END in seconds, such as 0:2.5") from None
        if not 0 <= span.start < span.end:
            raise ValueError("START must be 0 or more, and END must come after it")
        if span.start > _LATEST_SECONDS or _LATEST_SECONDS < span.end < math.inf:
            raise ValueError(f"no recording is longer than {_LATEST_SECONDS:,} s; leave END out to go on to the end")
        return span


def _parse_numbers(text: str) -> list[int] | None:
    """Read a list such as 1,3-5, which counts from 1, as indexes from 0. None stands for "all"."""
    if text == "all":
        return None
    numbers: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r" *([0-9]{1,3})(?:-([0-9]{1,3}))? *", part)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
            raise ValueError("write numbers from 1, such as 2 or 1,3-5, or write all")
        numbers += range(int(found[1]) - 1, int(found[2] or found[1]))
    return list(dict.fromkeys(numbers))


def picked(text: str, count: int, what: str) -> list[int]:
    """The indexes that a list picks among `count` things."""
    indexes = _parse_numbers(text) or list(range(count))
    if max(indexes) >= count:
        raise InputError(f"there is no {what} {max(indexes) + 1}: the recording has {count}")
    return indexes


def _option(
    default: object,
    description: str,
    *,
    metavar: str | None = None,
    label: str | None = None,
    choices: Sequence[tuple[str, ...]] | None = None,
    shows: dict[str, Any] | None = None,
    **limits: Any,
) -> Any:
    """`metavar` is for the command. With a `label` the page has a text field, or `choices` of (value, label, help)."""
    shown: Any = {
        "metavar": metavar,
        "label": label,
        "choices": choices,
    } | (shows or {})
    return Field(default, description=description, json_schema_extra={"x-option": shown}, **limits)


class EnhanceOptions(Settings):
    preset: Preset | None = _option(
        None,
        "Defaults for a purpose. An option that is given beside it wins.",
        label="What is it for?",
        choices=[
            ("", "Just clean", "Removes the noise, and changes no level."),
            ("podcast", "Podcast", "Cleans, evens out the voices, and brings it to −16 LUFS."),
            ("broadcast", "Broadcast", "The same, at −23 LUFS."),
            ("transcription", "Transcription", "As suits a speech recogniser."),
            ("archive", "Archive", "Gentle and lossless, and changes no level."),
        ],
        shows={"prominent": True, "sets": PRESETS},
    )
    max_attenuation: float | None = _option(
        None,
        "Lower the noise by at most this many dB, or off. 0 returns the input's samples.",
        metavar="DB",
        label="How strongly?",
        choices=[
            ("8", "Gentle", "Softens the noise, and keeps the feel of the room."),
            ("18", "Medium", "Pushes the noise well into the background."),
            ("", "Full", "Removes all the noise that it can."),
        ],
        ge=0,
        le=200,
    )
    keep: Literal["all", "speech"] = _option(
        "all",
        "all: music, singing, applause, laughter and tones come through as they were. speech: only voices stay.",
        label="Keep",
        choices=[("all", "Music, applause and tones too"), ("speech", "Only voices")],
    )
    leave: str | None = _option(
        None,
        f"What not to touch: any of {', '.join(_LEAVABLE)}, with commas between them, or off.",
        metavar="LIST",
        label="Leave as it is",
        choices=list(_LEAVABLE.items()),
        shows={"several": True},
        examples=["hum,room"],
    )
    level: bool = _option(False, "Even out speakers and distances.", label="Even out the voices")
    skip_above_snr: float | None = _option(
        None,
        "Do not clean a recording whose estimated SNR is at least this many dB.",
        metavar="DB",
        label="Leave alone if the SNR is over (dB)",
        ge=-20,
        le=60,
    )
    lossless: bool = _option(
        False, "Write a lossy input in a lossless codec, unless a format is given.", label="Never write a lossy codec"
    )
    format: FormatName | None = _option(
        None,
        "Format to write. By default, the input's own.",
        label="Format",
        choices=[("", "Same as each file"), *((name, name.upper()) for name in get_args(FormatName))],
    )
    bit_rate: int | None = _option(
        None,
        "Bit rate of a lossy output, such as 96k or 96000. By default, the input's own.",
        metavar="RATE",
        label="Bit rate",
        choices=[
            ("", "Same as each file"),
            *((f"{each}000", f"{each} kbit/s") for each in (32, 64, 96, 128, 192, 320)),
        ],
        ge=6_000,
        le=20_000_000,
    )
    tracks: str | None = _option(
        None,
        "Clean only these sound tracks, such as 2 or 1,3. The others are copied as they are. By default, all.",
        metavar="LIST",
        label="Sound tracks to clean",
        examples=["1,3"],
    )
    only_channels: str | None = _option(
        None,
        "Clean only these channels, such as 1 or 3-6, or all. By default all, but only the centre of a surround mix.",
        metavar="LIST",
        label="Channels to clean",
        examples=["1-2"],
    )
    channels: ChannelMode = _option(
        "auto",
        "linked: one filter for all channels. independent: each on its own. "
        "auto: linked while the channels carry the same voices.",
        label="Channels",
        choices=[
            ("auto", "Decide for me"),
            ("linked", "One recording in stereo"),
            ("independent", "A speaker on each channel"),
        ],
    )
    range: str | None = _option(
        None, "Clean only START:END, in seconds, as a preview.", metavar="START:END", examples=["60:75"]
    )
    noise_from: str | None = _option(
        None,
        "Learn the noise from START:END, a stretch of each input with no speech.",
        metavar="START:END",
        examples=["0:2.5"],
    )
    loudness: float | None = _option(
        None,
        "Bring the result to this loudness in LUFS, under -1 dBTP, or off.",
        metavar="LUFS",
        label="Loudness",
        choices=[("", "Leave it as it is"), ("-16", "Podcast (−16 LUFS)"), ("-23", "Broadcast (−23 LUFS)")],
        ge=-50,
        le=-5,
    )
    raw: RawFormat | None = _option(
        None, "Read the input as headerless samples of this format.", metavar="ENCODING:RATE[:CHANNELS]"
    )

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, given: Any) -> Any:
        preset = given.get("preset") if isinstance(given, dict) else None
        return PRESETS[preset] | given if preset in tuple(PRESETS) else given

    @field_validator("max_attenuation", "loudness", mode="before")
    @classmethod
    def _may_be_off(cls, value: object) -> object:
        return None if value == "off" else value

    @field_validator("leave", mode="before")
    @classmethod
    def _names_what_can_be_left(cls, value: object) -> object:
        value = ",".join(map(str, value)) if isinstance(value, list | tuple | set) else value
        if not isinstance(value, str):
            return value
        names = {each.strip().lower() for each in value.split(",")} - {"", "off"}
        if not names <= _LEAVABLE.keys():
            raise ValueError(f"write any of {', '.join(_LEAVABLE)}, with commas between them")
        return ",".join(each for each in _LEAVABLE if each in names) or None

    @field_validator("range", "noise_from")
    @classmethod
    def _is_span(cls, text: str | None) -> str | None:
        if text is not None:
            Span.parse(text)
        return text

    @field_validator("tracks", "only_channels", mode="before")
    @classmethod
    def _is_list(cls, value: object) -> object:
        value = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        value = str(value) if type(value) is int else value
        if isinstance(value, str):
            _parse_numbers(value)
        return value

    @field_validator("bit_rate", mode="before")
    @classmethod
    def _in_thousands(cls, value: object) -> object:
        if re.fullmatch("[1-9][0-9]{0,2}", str(value)):
            raise ValueError(f"this is in bits a second, so write {value}k")
        found = re.fullmatch(r"([0-9]{1,6}(\.[0-9]+)?)[kK]", value) if isinstance(value, str) else None
        return round(1000 * float(found[1])) if found else value

    @property
    def span(self) -> Span | None:
        return Span.parse(self.range) if self.range else None

    @property
    def left(self) -> list[str]:
        return self.leave.split(",") if self.leave else []

    @property
    def in_force(self) -> dict[str, Any]:
        """Those that differ from the defaults or from the preset. They validate to the same options again."""
        values, of_preset = (
            self.model_dump(mode="json", include=set(EnhanceOptions.model_fields)),
            PRESETS[self.preset] if self.preset else {},
        )
        return {
            name: value
            for name, value in values.items()
            if name in of_preset or value != EnhanceOptions.model_fields[name].default
        }


DEFAULT_OPTIONS = EnhanceOptions()

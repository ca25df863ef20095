"""What a user can ask of an enhancement. The command, the API and the page all use this definition."""

import math
import re
from typing import Any, Literal, NamedTuple, Self, get_args

from pydantic import Field, field_validator

from unhiss.audio.formats import FormatName, RawFormat
from unhiss.base.errors import InputError
from unhiss.base.settings import Settings

ChannelMode = Literal["auto", "linked", "independent"]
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
    choices: list[tuple[str, ...]] | None = None,
    prominent: bool = False,
    **limits: Any,
) -> Any:
    """`metavar` is for the command. With a `label` the page has a text field, or `choices` of (value, label, help)."""
    shown: Any = {"metavar": metavar, "label": label, "choices": choices, "prominent": prominent}
    return Field(default, description=description, json_schema_extra={"x-option": shown}, **limits)


class EnhanceOptions(Settings):
    max_attenuation: float | None = _option(
        None,
        "Lower the noise by at most this many dB. 0 returns the input's samples.",
        metavar="DB",
        label="How strongly?",
        choices=[
            ("8", "Gentle", "Softens the noise, and keeps the feel of the room."),
            ("18", "Medium", "Pushes the noise well into the background."),
            ("", "Full", "Removes all the noise that it can."),
        ],
        prominent=True,
        ge=0,
        le=200,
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
        "Bring the result to this loudness, in LUFS.",
        metavar="LUFS",
        label="Loudness",
        choices=[("", "Leave it as it is"), ("-16", "Podcast (−16 LUFS)"), ("-23", "Broadcast (−23 LUFS)")],
        ge=-50,
        le=-5,
    )
    raw: RawFormat | None = _option(
        None, "Read the input as headerless samples of this format.", metavar="ENCODING:RATE[:CHANNELS]"
    )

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


DEFAULT_OPTIONS = EnhanceOptions()

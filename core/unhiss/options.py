"""What a user can ask of an enhancement. The command, the API and the page all use this definition."""

import math
from typing import Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from unhiss.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ, Settings

FormatName = Literal["wav", "flac", "aiff", "mp3", "m4a", "aac", "opus", "ogg", "webm"]
ChannelMode = Literal["auto", "linked", "independent"]
RawEncoding = Literal["mulaw", "alaw", "u8", "s8", "s16le", "s16be", "s24le", "s24be", "s32le", "s32be", "f32le"]


class RawFormat(Settings):
    """The format of a file that has no header."""

    encoding: RawEncoding
    rate: int = Field(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)
    channels: int = Field(1, ge=1, le=MAX_CHANNELS)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if value.count(":") not in (1, 2):
            raise ValueError("write ENCODING:RATE or ENCODING:RATE:CHANNELS, such as mulaw:8000")
        return dict(zip(cls.model_fields, value.split(":"), strict=False))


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
        return span


class EnhanceOptions(Settings):
    max_attenuation: float | None = Field(
        None, ge=0, le=200, description="Lower the noise by at most this many dB. 0 returns the input's samples."
    )
    format: FormatName | None = Field(None, description="Format to write. By default, the input's own.")
    channels: ChannelMode = Field(
        "auto",
        description="linked: one gain for all channels. independent: each on its own. "
        "auto: linked while the channels carry the same voices.",
    )
    range: str | None = Field(None, description="Clean only START:END, in seconds, as a preview.", examples=["60:75"])
    noise_from: str | None = Field(
        None, description="Learn the noise from START:END, a stretch of each input with no speech.", examples=["0:2.5"]
    )
    loudness: float | None = Field(None, ge=-50, le=-5, description="Bring the result to this loudness, in LUFS.")
    raw: RawFormat | None = Field(None, description="Read the input as headerless samples of this format.")

    @field_validator("range", "noise_from")
    @classmethod
    def _is_span(cls, text: str | None) -> str | None:
        if text is not None:
            Span.parse(text)
        return text

    @property
    def span(self) -> Span | None:
        return Span.parse(self.range) if self.range else None

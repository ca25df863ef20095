"""The formats that a user can name. Loads no audio library."""

from typing import Literal

from pydantic import Field, model_validator

from unhiss.base.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ, Settings

FormatName = Literal["wav", "flac", "aiff", "mp3", "m4a", "aac", "opus", "ogg", "webm"]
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

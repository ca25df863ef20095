"""The formats that a user can name. Loads no audio library."""

from pathlib import PurePath
from typing import Literal, Self

from pydantic import Field, model_validator

from unhiss.base.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ, Settings

FormatName = Literal["wav", "flac", "aiff", "mp3", "m4a", "aac", "opus", "ogg", "webm"]
RawEncoding = Literal[
    "mulaw", "alaw", "u8", "s8", "s16le", "s16be", "s24le", "s24be", "s32le", "s32be", "f32le", "gsm", "g722"
]
RAW_CODEC_RATES = {"gsm": 8_000, "g722": 16_000}
# What telephone systems call their files, which have no header to tell it.
_RAW_OF_EXTENSION = {".gsm": "gsm:8000", ".g722": "g722:16000", ".sln16": "s16le:16000"}
_RAW_OF_EXTENSION |= dict.fromkeys((".ul", ".ulaw", ".mulaw", ".pcmu"), "mulaw:8000")
_RAW_OF_EXTENSION |= dict.fromkeys((".alaw", ".pcma"), "alaw:8000")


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

    @model_validator(mode="after")
    def _fits_its_codec(self) -> Self:
        if (rate := RAW_CODEC_RATES.get(self.encoding)) and (self.rate, self.channels) != (rate, 1):
            raise ValueError(f"{self.encoding} is always mono at {rate} Hz: write {self.encoding}:{rate}")
        return self

    @classmethod
    def of_name(cls, name: str) -> Self | None:
        text = _RAW_OF_EXTENSION.get(PurePath(name).suffix.lower())
        return cls.model_validate(text) if text else None

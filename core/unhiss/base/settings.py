"""The base of all settings, and the limits on input."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

MIN_RATE_HZ = 8_000
MAX_RATE_HZ = 192_000
MAX_CHANNELS = 64
GIB = 2**30

Device = Literal["auto", "cpu", "cuda"]
Window = Literal["sqrt-hann", "hann"]
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]


class Settings(BaseModel):
    """Validated once and frozen. A misspelt name is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Limits(Settings):
    """Input past these is refused. The defaults admit 12 hours of 8 channels at 96 kHz and 24 bits."""

    max_file_bytes: int = Field(128 * GIB, gt=0)
    max_hours: float = Field(24, gt=0)
    max_archive_bytes: int = Field(256 * GIB, gt=0)
    max_archive_files: int = Field(1_000_000, gt=0)
    max_archive_ratio: float = Field(200, gt=0)


DEFAULT_LIMITS = Limits()

"""What a model says about itself."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from unhiss.base.settings import MIN_RATE_HZ

MAX_MODEL_RATE_HZ = 48_000
FORMAT_1_MASKNET = {
    "depth": 6,
    "top_depth": 2,
    "gated": False,
    "room_output": False,
    "filter_channels": 0,
    "main_band_hz": 24_000,
    "int8": False,
    "dehum": False,
    "dereverberate": True,
    "recogniser_weight": 0,
}


class Validation(BaseModel):
    """Mean scores on mixtures of speech and noise that training did not see."""

    mixtures: int
    input: dict[str, float]
    output: dict[str, float]
    baseline: dict[str, float] | None = Field(None, description="Of the model that training started from.")
    better: bool | None = Field(None, description="Than that model or, with none, than the input.")
    verdict: str | None = None


class Trial(BaseModel):
    """One point of a search for settings, with its score on held-out audio."""

    settings: dict[str, float]
    score: float


class ModelHeader(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    method: str
    settings: dict[str, Any] = Field(description="All of them, so that a new default cannot change an old model.")
    sample_rate: int | None = Field(None, ge=MIN_RATE_HZ, le=MAX_MODEL_RATE_HZ, description="None: any.")
    stft_size: int | None = Field(None, ge=16, le=8192, multiple_of=2)
    band_hz: float | None = Field(
        None, ge=2_000, description="The method is shown no more than this. None: all up to half its rate."
    )
    seed: int | None = None
    data_digest: str | None = Field(None, description="SHA-256 of the training audio.")
    validation: Validation | None = None
    search: list[Trial] = []
    notes: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, stored: Any) -> Any:
        """In files and in the database. Its masknet is today's trunk alone, without the top twentieth of its band."""
        match stored:
            case {"method": "masknet", "settings": dict(settings), "sample_rate": int(rate)} if "depth" not in settings:
                return stored | {"settings": settings | FORMAT_1_MASKNET, "band_hz": 0.95 * rate / 2}
        return stored

    @property
    def bins(self) -> int | None:
        return self.stft_size and self.stft_size // 2 + 1

    @property
    def frame_seconds(self) -> float | None:
        return self.stft_size / self.sample_rate if self.stft_size and self.sample_rate else None

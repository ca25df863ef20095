from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from unhiss.methods.interface import MethodSettings

Decibels = Annotated[float, Field(ge=-30, le=60)]


class NeuralSettings(MethodSettings):
    steps: int | None = Field(None, ge=1, le=10**8, description="Learn for this many steps instead of for a time.")
    batch_size: int = Field(4, ge=1, le=1024, description="Examples in a step.")
    crop_seconds: float = Field(3, ge=0.5, le=20, description="Length of an example.")
    learning_rate: float = Field(0.002, gt=0, le=10, description="At its peak, after the warm-up.")
    weight_decay: float = Field(0.03, ge=0, le=1)
    snr_db: tuple[Decibels, Decibels] = Field((-5, 20), description="Lowest and highest SNR of the examples.")
    variety: float = Field(
        0.95,
        ge=0,
        le=1,
        description="Share of examples with altered and generated noise. The rest have yours as it is.",
    )
    precision: Literal["auto", "float32"] = Field("auto", description="auto: bfloat16 where the processor has it.")

    @model_validator(mode="after")
    def _snrs_in_order(self) -> Self:
        if self.snr_db[0] > self.snr_db[1]:
            raise ValueError("snr_db must give the lowest first")
        return self


class MasknetSettings(NeuralSettings):
    STRUCTURE = (*MethodSettings.STRUCTURE, "channels", "width")
    WHEN_CONTINUING: ClassVar[dict[str, object]] = {"learning_rate": 0.0008, "variety": 0.15}

    channels: int = Field(32, ge=8, le=256, multiple_of=8, description="Features of each of the 32 bands.")
    width: int = Field(128, ge=8, le=1024, multiple_of=8, description="Features of the full-band path.")
    perceptual_weight: float = Field(0.5, ge=0, le=10, description="Of audible error, in the loss.")

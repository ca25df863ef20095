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
    amr: bool = Field(False, description="Calls among the examples also go through AMR. Needs libopencore-amrnb.")
    precision: Literal["auto", "float32"] = Field("auto", description="auto: bfloat16 where the processor has it.")

    @model_validator(mode="after")
    def _snrs_in_order(self) -> Self:
        if self.snr_db[0] > self.snr_db[1]:
            raise ValueError("snr_db must give the lowest first")
        return self


class MasknetSettings(NeuralSettings):
    STRUCTURE = (
        *MethodSettings.STRUCTURE,
        *("channels", "inner_channels", "width", "depth", "top_depth", "gated", "filter_channels"),
        *("room_output", "main_band_hz", "int8"),
    )
    WHEN_CONTINUING: ClassVar[dict[str, object]] = {"learning_rate": 0.0008, "variety": 0.15}

    channels: int = Field(32, ge=8, le=256, multiple_of=8, description="Features of each of the 32 bands.")
    inner_channels: int = Field(
        0, ge=0, le=256, multiple_of=8, description="Features inside each local block of the trunk. 0: as channels."
    )
    width: int = Field(128, ge=8, le=1024, multiple_of=8, description="Features of the full-band path.")
    depth: int = Field(6, ge=1, le=32, description="Blocks in the trunk.")
    top_depth: int = Field(2, ge=1, le=16, description="Blocks in the branch for the band above the main one.")
    gated: bool = Field(False, description="Blocks also scale their features by learnt gates.")
    room_output: bool = Field(False, description="Also learn to tell reverberation from noise, so that it can be left.")
    filter_channels: int = Field(
        32, ge=0, le=256, multiple_of=8, description="Features of the branch that changes phase. 0 leaves it out."
    )
    main_band_hz: float = Field(
        8_000, ge=4_000, le=24_000, description="What the trunk sees. A small branch cleans the band above."
    )
    int8: bool = Field(False, description="Clean in 8-bit integers on a processor, which is about twice as fast.")
    dehum: bool = Field(True, description="Track and subtract mains hum before the network.")
    dereverberate: bool = Field(True, description="Off, a model with room_output leaves a room's reverberation.")
    perceptual_weight: float = Field(1, ge=0, le=10, description="Of the loss's terms after SNR, PESQ and STOI.")
    recogniser_weight: float = Field(
        0, ge=0, le=10, description="Of a loss on whisper-tiny's features, which training then downloads (150 MB)."
    )


class DnnSettings(NeuralSettings):
    STRUCTURE = (*MethodSettings.STRUCTURE, "context_spans", "hidden_units", "layers", "output")

    batch_size: int = Field(6, ge=1, le=1024, description="Examples in a step.")
    crop_seconds: float = Field(2, ge=0.5, le=20, description="Length of an example.")
    learning_rate: float = Field(0.0015, gt=0, le=10, description="At its peak, after the warm-up.")
    variety: float = Field(0, ge=0, le=1, description="Share of examples with altered and generated noise.")
    context_spans: tuple[Annotated[int, Field(ge=1, le=32)], ...] = Field(
        (1, 3, 7),
        max_length=15,
        description="Frames averaged into each neighbour on a side, nearest first (ours; parent method: 1, 1, 1).",
    )
    hidden_units: int = Field(512, ge=1, le=4096, description="In each layer (ours; the parent method has 2,048).")
    layers: int = Field(3, ge=1, le=8, description="Hidden layers in each stage (ours).")
    output: Literal["factors", "spectrum"] = Field(
        "factors", description="factors: on the noisy frame (ours). spectrum: it is predicted outright (the slides')."
    )
    compression: float = Field(
        0.5, ge=0.1, le=1, description="Power of the magnitudes in the loss (ours; the slides' is 1)."
    )
    perceptual_weight: float = Field(
        0.5, ge=0, le=10, description="Of the loss's terms after SNR, PESQ and STOI (ours; the slides' is 0)."
    )


class PlDnnSettings(DnnSettings):
    STRUCTURE = (*DnnSettings.STRUCTURE, "stage_snrs_db")

    layers: int = Field(1, ge=1, le=8, description="Hidden layers in each stage (the parent method's).")
    stage_snrs_db: tuple[Decibels, ...] = Field(
        (5, 15), min_length=1, max_length=7, description="Targets of the stages before the clean one (the slides')."
    )
    stage_weights: tuple[Annotated[float, Field(ge=0, le=100)], ...] = Field(
        (0.1, 0.1, 1), description="Of each stage in the loss, the clean one last (the parent method's)."
    )

    @model_validator(mode="after")
    def _a_weight_for_each_stage(self) -> Self:
        if len(self.stage_weights) != len(self.stage_snrs_db) + 1:
            raise ValueError("stage_weights needs one for each of stage_snrs_db, and one for the clean stage")
        return self


class NmfDnnSettings(DnnSettings):
    STRUCTURE = (*DnnSettings.STRUCTURE, "bases", "noise_bases")

    bases: int = Field(256, ge=1, le=1024, description="Speech bases of each stage (the slides').")
    noise_bases: int = Field(
        0,
        ge=0,
        le=1024,
        description="With any, speech and noise share the input out. With 0, the speech is the output.",
    )
    bases_frames: int = Field(6_000, ge=100, le=200_000, description="Frames that the bases are learnt from (ours).")
    bases_iterations: int = Field(25, ge=1, le=1000, description="KL steps that learn them (ours).")


class PlNmfDnnSettings(PlDnnSettings, NmfDnnSettings):
    STRUCTURE = (*NmfDnnSettings.STRUCTURE, "stage_snrs_db")

"""Our defaults were chosen for each method alike, on the validation part of recipes/gmm-nmf.toml."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, model_validator

from unhiss.methods.interface import MethodSettings

Alphas = Annotated[tuple[Annotated[float, Field(ge=0, le=100)], ...], Field(min_length=1, max_length=12)]
Counts = Annotated[tuple[Annotated[int, Field(ge=1, le=256)], ...], Field(min_length=1, max_length=8)]


def _bases(kind: str, default: int) -> Any:
    return Field(default, ge=1, le=1024, description=f"Spectra in the {kind} dictionary (ours; paper: 96).")


def _training_iterations(default: int) -> Any:
    return Field(default, ge=1, le=2000, description="KL steps that learn a dictionary; many overfit it (ours).")


def _iterations(default: int) -> Any:
    return Field(default, ge=1, le=1000, description="Steps that find a recording's activations (ours).")


def _mask_power(default: float) -> Any:
    return Field(default, ge=0.5, le=4, description="1 shares out magnitudes, and 2 powers (ours).")


class NmfSettings(MethodSettings):
    STRUCTURE = (*MethodSettings.STRUCTURE, "speech_bases")
    # The paper gives no iteration counts. These are enough for its plain updates to settle.
    PAPER: ClassVar[dict[str, object]] = {
        "window": "hann",
        "speech_bases": 96,
        "noise_bases": 96,
        "output": "reconstruction",
        "training_iterations": 100,
        "training_parts": 1,
        "iterations": 50,
    }

    defaults: Literal["ours", "paper"] = Field(
        "ours", description="paper: its literal form, for all settings not given."
    )
    frame_ms: float = Field(64, ge=8, le=128, description="Length of an STFT frame (paper: 512 samples at 8 kHz).")
    speech_bases: int = _bases("speech", 48)
    noise_bases: int = _bases("noise", 128)
    training_frames: int = Field(
        20_000, ge=100, le=500_000, description="Frames drawn from each corpus, which bounds memory and time (ours)."
    )
    training_iterations: int = _training_iterations(6)
    training_parts: int = Field(
        4, ge=1, le=256, description="Updates of the bases in each such step; 32 converge soonest (ours; paper: 1)."
    )
    iterations: int = _iterations(6)
    accelerate: bool = Field(False, description="Extrapolate plain steps, which then go four times as far (ours).")
    output: Literal["mask", "reconstruction"] = Field(
        "mask", description="mask: speech's share of each bin (ours). reconstruction: W_S H_S itself (paper)."
    )
    mask_power: float = _mask_power(2)
    smoothing: float = Field(0.25, ge=0, le=1, description="Weight of each neighbouring frame in the mask (ours).")
    steadiness: float = Field(0, ge=0, le=1, description="Share of the noise's mean over a second in the mask (ours).")

    @model_validator(mode="before")
    @classmethod
    def _with_papers_values(cls, given: Any) -> Any:
        return cls.PAPER | given if isinstance(given, dict) and given.get("defaults") == "paper" else given


class PriorSettings(NmfSettings):
    STRUCTURE = (*NmfSettings.STRUCTURE, "speech_components")
    PAPER = NmfSettings.PAPER | {"speech_components": 8, "noise_components": 32, "levels": "fixed", "noise_margin": 1}

    speech_components: int = Field(32, ge=1, le=256, description="Gaussians in the speech prior (ours; paper: 8).")
    noise_components: int = Field(2, ge=1, le=256, description="Gaussians in the noise prior (ours; paper: 32).")
    alpha_speech: float = Field(0.008, ge=0, le=100, description="Weight of the speech prior (ours; paper: 0.0001).")
    alpha_noise: float = Field(0.05, ge=0, le=100, description="Weight of the noise prior (ours; paper: 0.008).")
    plain_iterations: int = Field(
        2, ge=0, le=1000, description="Of the iterations, those before the priors apply (ours)."
    )
    levels: Literal["follow", "fixed"] = Field(
        "follow", description="follow: the priors follow the estimated SNR (ours). fixed: they assume 5 dB."
    )
    noise_margin: float = Field(1.7, ge=0.25, le=8, description="Factor on the level of the noise prior (ours).")
    search: bool = Field(False, description="Choose the components and weights on held-out audio, as the paper does.")
    search_metric: Literal["si_sdr", "pesq_raw", "stoi"] = Field(
        "si_sdr", description="The paper's SNR is nearest si_sdr."
    )
    search_components: Counts = Field((8, 16, 32, 64), description="Numbers of Gaussians to try (paper).")
    search_alpha_speech: Alphas = Field((0.0001, 0.002, 0.008, 0.02), description="Weights to try (ours).")
    search_alpha_noise: Alphas = Field((0.001, 0.008, 0.025, 0.05, 0.1), description="Weights to try (ours).")


class GainGmmNmfSettings(PriorSettings):
    PAPER = PriorSettings.PAPER | {"alpha_speech": 0.0001, "alpha_noise": 0.0001}  # The paper does not give them.

    iterations: int = _iterations(8)
    alpha_speech: float = Field(0.03, ge=0, le=100, description="Weight of the speech prior (ours).")
    alpha_noise: float = Field(0.01, ge=0, le=100, description="Weight of the noise prior (ours).")


class GmmNmfSettings(PriorSettings):
    PAPER = PriorSettings.PAPER | {"alpha_speech": 0.0001, "alpha_noise": 0.008, "joint_iterations": 20}

    speech_bases: int = _bases("speech", 96)
    noise_bases: int = _bases("noise", 32)
    training_iterations: int = _training_iterations(8)
    iterations: int = _iterations(12)
    mask_power: float = _mask_power(1)
    update: Literal["ssju", "tsju"] = Field(
        "ssju", description="After each training step, ssju makes one EM step and tsju runs EM to convergence."
    )
    steady_posteriors: bool = Field(False, description="Choose the noise's Gaussians by 4 s, not by a frame (ours).")
    adaptation: float = Field(
        0, ge=0, le=1, description="How far the noise prior's mean moves to the noise that is found in 4 s (ours)."
    )
    alpha_train: float = Field(0.00005, ge=0, le=1, description="Weight of the prior in training (paper).")
    joint_iterations: int = Field(2, ge=0, le=2000, description="Training steps with the prior (ours).")

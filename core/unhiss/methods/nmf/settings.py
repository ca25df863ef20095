from typing import Literal

from pydantic import Field

from unhiss.methods.interface import MethodSettings


class NmfSettings(MethodSettings):
    STRUCTURE = (*MethodSettings.STRUCTURE, "speech_bases")

    frame_ms: float = Field(64, ge=8, le=128, description="Length of an STFT frame (paper's: 512 samples at 8 kHz).")
    speech_bases: int = Field(96, ge=1, le=1024, description="Spectra in the speech dictionary (paper's).")
    noise_bases: int = Field(96, ge=1, le=1024, description="Spectra in the noise dictionary (paper's).")
    training_frames: int = Field(
        20_000, ge=100, le=500_000, description="Frames drawn from each corpus, which bounds memory and time (ours)."
    )
    training_iterations: int = Field(40, ge=1, le=2000, description="Plain KL steps that learn a dictionary (ours).")
    iterations: int = Field(25, ge=1, le=1000, description="Steps that find the activations of a recording (ours).")
    output: Literal["mask", "reconstruction"] = Field(
        "mask", description="mask: speech's share of each bin (ours). reconstruction: W_S H_S itself (paper's)."
    )
    mask_power: float = Field(1, ge=0.5, le=4, description="1 shares out magnitudes, 2 powers (ours).")
    smoothing: float = Field(0, ge=0, le=1, description="Weight of each neighbouring frame in the mask (ours).")


class PriorSettings(NmfSettings):
    STRUCTURE = (*NmfSettings.STRUCTURE, "speech_components")

    speech_components: int = Field(8, ge=1, le=256, description="Gaussians in the speech prior (paper's).")
    noise_components: int = Field(32, ge=1, le=256, description="Gaussians in the noise prior (paper's).")
    alpha_speech: float = Field(0.0001, ge=0, le=100, description="Weight of the speech prior (paper's: 0.0001).")
    alpha_noise: float = Field(0.05, ge=0, le=100, description="Weight of the noise prior (paper's: 0.008).")
    plain_iterations: int = Field(3, ge=0, le=1000, description="Steps taken before the priors apply (ours).")
    levels: Literal["follow", "fixed"] = Field(
        "follow", description="follow: the noise prior follows the noise's level (ours). fixed: it assumes 5 dB SNR."
    )
    noise_margin: float = Field(1.4, ge=0.25, le=8, description="Factor on the level of the noise prior (ours).")


class GainGmmNmfSettings(PriorSettings):
    alpha_speech: float = Field(0.0001, ge=0, le=100, description="Weight of the speech prior (ours).")
    alpha_noise: float = Field(0.001, ge=0, le=100, description="Weight of the noise prior (ours).")


class GmmNmfSettings(PriorSettings):
    update: Literal["ssju", "tsju"] = Field(
        "ssju", description="After each training step, ssju makes one EM step and tsju runs EM to convergence."
    )
    alpha_train: float = Field(0.00005, ge=0, le=1, description="Weight of the prior in training (paper's).")
    joint_iterations: int = Field(20, ge=0, le=2000, description="Training steps with the prior (ours).")

from pydantic import Field

from unhiss.methods.interface import MethodSettings


class WienerSettings(MethodSettings):
    speech_snr_db: float = Field(15, ge=0, le=40, description="SNR that the tracker expects of speech (paper's).")
    noise_smoothing: float = Field(0.8, gt=0, lt=1, description="Of the noise estimate, per 16 ms (paper's).")
    presence_smoothing: float = Field(0.9, gt=0, lt=1, description="Of speech presence, per 16 ms (paper's).")
    snr_smoothing: float = Field(0.92, ge=0, lt=1, description="Decision-directed weight, per frame (ours).")
    floor_db: float = Field(14, ge=0, le=80, description="Deepest cut. More leaves chirping artefacts (ours).")

"""What the entry points name. Every command and the API import this, so slow imports belong in `maths`."""

from pydantic import Field

import unhiss


class SubtractionSettings(unhiss.MethodSettings):
    excess: float = Field(2, ge=0, le=10, description="How many times the noise's mean power is subtracted.")
    floor_db: float = Field(20, ge=0, le=80, description="The deepest cut.")


def _distance(clean, estimate, rate):
    from unhiss_example.maths import log_spectral_distance

    return log_spectral_distance(clean, estimate, rate)


SUBTRACTION = unhiss.Method(
    "subtraction", SubtractionSettings, "unhiss_example.maths", "Spectral subtraction of a learnt noise"
)
LSD = unhiss.Metric(
    "lsd", "Log-spectral distance", "From the reference; 0 is best.", "dB", higher_is_better=False, measure=_distance
)

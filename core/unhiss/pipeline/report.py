"""What is said about a recording: what was done to it, or what it holds. The API loads this, so it stays light."""

from typing import Any, Literal

from pydantic import BaseModel, Field

EventKind = Literal["music", "singing", "applause", "laughter", "tone", "hum", "clipping", "clicks"]
KEPT: tuple[EventKind, ...] = ("music", "singing", "applause", "laughter", "tone")


class Event(BaseModel):
    kind: EventKind
    start: float = Field(description="In seconds of the input.")
    end: float
    hz: float | None = Field(None, description="Of hum, or of a tone's strongest part.")
    count: int | None = Field(None, description="Of the clicks and dropouts, or of the clipped peaks.")

    @property
    def label(self) -> str:
        done = "kept" if self.kind in KEPT else "removed" if self.kind == "hum" else "repaired"
        detail = f" ({self.hz:g} Hz)" if self.hz else f" ({self.count})" if self.count else ""
        return f"{self.kind} {done}{detail}"


class Report(BaseModel):
    """The figures are those of the first sound track, and the events those of all."""

    model: str = Field("", description="A bundled model's name, or a method and the start of its weights' digest.")
    settings: dict[str, Any] = Field({}, description="The options that were in force, with those of a preset.")
    seconds: float
    recording_seconds: float | None = Field(None, description="Of the whole input by its header, even for a range.")
    input_noise_db: float | None = Field(description="Estimated noise level, in dB below full scale.")
    output_noise_db: float | None = Field(description="The same in the result, so with gain_db in it.")
    noise_reduction_db: float | None = Field(None, description="How far the noise fell, allowing for gain_db.")
    input_lufs: float | None = None
    output_lufs: float | None = Field(None, description="Before any lossy encoding.")
    gain_db: float = Field(0, description="What was applied to all of the result, to reach a loudness.")
    untouched: bool = Field(False, description="It was clean enough for skip_above_snr, and so was not cleaned.")
    events: list[Event] = Field([], description="What was kept, removed and repaired, in order of time.")
    notes: list[str] = Field([], description="What was wrong with the input, or could not be kept.")

    def labels(self) -> str:
        """The events as a label track, which Audacity imports."""
        return "".join(f"{each.start:.6f}\t{each.end:.6f}\t{each.label}\n" for each in self.events)


class Inspection(BaseModel):
    """Of the main sound track. None stands for what cannot be measured, as an SNR where nobody speaks."""

    container: str
    codec: str
    rate: int
    channels: int
    seconds: float
    snr_db: float | None = Field(description="Estimated: the power of all the speech over that of all the noise.")
    speech_share: float = Field(description="Of the time, from 0 to 1.")
    music_share: float = Field(description="Of the time: music, singing, applause and laughter, which are no noise.")
    noise_db: float | None = Field(description="The level of the pauses, in dB below full scale.")
    lufs: float | None
    peak_db: float | None = Field(description="The highest sample, against full scale.")
    bandwidth_hz: float | None = Field(description="Where the spectrum falls off a cliff, or else half the rate.")
    reverberation_db: float | None = Field(
        description="Estimated: late reverberation against the voice. -25 is dry, and over -10 is a far microphone."
    )
    clipping_share: float = Field(description="Of the samples, from 0 to 1.")
    hum_hz: float | None = Field(description="Of mains hum, if there is any.")
    notes: list[str] = []

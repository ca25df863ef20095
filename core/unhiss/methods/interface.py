"""What a method must provide."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from pydantic import ConfigDict, Field

from unhiss.base.settings import Device, Settings, Window

if TYPE_CHECKING:
    from unhiss.base.arrays import Floats, Spectrum, Tensors
    from unhiss.models.header import ModelHeader

Shapes = dict[str, tuple[int, ...]]
TOP_BAND = (0.6, 0.9)
"""The share of a model's band that the band above it follows."""


def _mark_other_defaults(schema: dict[str, Any], settings: Any) -> None:
    for name in settings.STRUCTURE:
        schema["properties"][name]["x-taken-from-start"] = True
    for name, default in settings.WHEN_CONTINUING.items():
        schema["properties"][name]["x-default-with-start"] = default
    for name, default in settings.PAPER.items():
        schema["properties"][name]["x-default-of-paper"] = default


class MethodSettings(Settings):
    model_config = ConfigDict(json_schema_extra=_mark_other_defaults)

    STRUCTURE: ClassVar[tuple[str, ...]] = ("frame_ms", "window")
    """Settings that give weights their meaning. Training that starts from a model takes them from it."""
    WHEN_CONTINUING: ClassVar[dict[str, object]] = {}
    """Other defaults for training that starts from a model."""
    PAPER: ClassVar[dict[str, object]] = {}
    """Other defaults for `defaults=paper`, in a method that has that setting."""

    frame_ms: float = Field(32, ge=8, le=128, description="Length of an STFT frame. Frames overlap by half.")
    window: Window = Field("sqrt-hann", description="hann analyses with a Hann window and adds frames up as they are.")


class Enhancer(Protocol):
    @property
    def context_seconds(self) -> float:
        """How far to each side a frame of the result depends on the recording."""

    def clean(self, spectrum: Spectrum) -> Spectrum:
        """A noisy spectrum to a clean one, both (channels, frames, bins).

        Every channel must go through the same filter, which keeps their image, and the filter must not depend on the
        overall level. A recording below the model's rate has fewer bins than the model. Frames may be all zero, but
        never for long. Threads may call this at once.
        """


def linked_magnitude(spectrum: Spectrum) -> Floats:
    """What a filter for all the channels is found from. Magnitudes, unlike samples, cannot cancel."""
    magnitude: Floats = abs(spectrum[0])
    for channel in spectrum[1:]:
        magnitude = magnitude.clip(abs(channel), out=magnitude)
    return magnitude


class GainEnhancer(ABC):
    """For the methods that work on magnitudes, and keep the noisy phase."""

    @abstractmethod
    def gain(self, magnitude: Floats) -> Floats:
        """Both are (frames, bins)."""

    def clean(self, spectrum: Spectrum) -> Spectrum:
        cleaned: Spectrum = spectrum * self.gain(linked_magnitude(spectrum))
        return cleaned


class Maths(Protocol):
    """The module that carries a method out. Those that learn nothing need only `load`."""

    def load(self, header: ModelHeader, settings: MethodSettings, tensors: Tensors, device: Device) -> Enhancer: ...

    def shapes(self, header: ModelHeader, settings: MethodSettings) -> Shapes:
        """The tensors that a model with this header holds."""

"""What a method must provide."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from pydantic import ConfigDict, Field

from unhiss.settings import Settings

if TYPE_CHECKING:
    from unhiss.arrays import Floats
    from unhiss.models.file import Model
    from unhiss.training.run import TrainingRun

Device = Literal["auto", "cpu", "cuda"]
Window = Literal["sqrt-hann", "hann"]
Shapes = dict[str, tuple[int, ...]]


def _mark_what_a_start_changes(schema: dict[str, Any], settings: Any) -> None:
    for name in settings.STRUCTURE:
        schema["properties"][name]["x-taken-from-start"] = True
    for name, default in settings.WHEN_CONTINUING.items():
        schema["properties"][name]["x-default-with-start"] = default


class MethodSettings(Settings):
    model_config = ConfigDict(json_schema_extra=_mark_what_a_start_changes)

    STRUCTURE: ClassVar[tuple[str, ...]] = ("frame_ms", "window")
    """Settings that give weights their meaning. Training that starts from a model takes them from it."""
    WHEN_CONTINUING: ClassVar[dict[str, object]] = {}
    """Other defaults for training that starts from a model."""
    BAND_SHARE: ClassVar[float] = 1
    """How much of a model's band it is shown when it cleans. The rest is treated as the band above it is."""

    frame_ms: float = Field(32, ge=8, le=128, description="Length of an STFT frame. Frames overlap by half.")
    window: Window = Field("sqrt-hann", description="hann analyses with a Hann window and adds frames up as they are.")


class Enhancer(Protocol):
    @property
    def context_seconds(self) -> float:
        """How far to each side a frame's gain depends on the recording."""

    def gain(self, magnitude: Floats) -> Floats:
        """The gain that turns a noisy spectrum into a clean one, both (frames, bins).

        The result must not depend on the overall level. A recording below the model's rate has fewer
        bins than the model. Frames may be all zero, but never for long. Threads may call this at once.
        """


class Maths(Protocol):
    """The module that carries a method out. Those that learn nothing need only `load`."""

    def load(self, model: Model, device: Device) -> Enhancer: ...

    def shapes(self, model: Model) -> Shapes:
        """The tensors that a model with this header holds."""

    def train(self, run: TrainingRun, blank: Model) -> Model:
        """Give weights to a model that has only its header."""

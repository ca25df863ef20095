"""What a method is given to train with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from unhiss.base.settings import Device
from unhiss.methods.model import Model
from unhiss.training.corpus import Corpus


@dataclass(frozen=True)
class TrainingProgress:
    stage: str
    fraction: float
    step: int | None = None
    loss: float | None = None
    validation_loss: float | None = None
    checkpointed: bool = False
    """The checkpoint file has just been written."""
    warnings: Sequence[str] = ()
    """About the corpora, as soon as they are known. The model's notes repeat them."""


Report = Callable[[TrainingProgress], None]
"""To cancel training, raise from it."""


@dataclass(frozen=True)
class Material:
    speech: Corpus
    noise: Corpus
    rooms: Corpus | None = None
    """Measured impulse responses."""
    paired: bool = False
    """Each noise was heard with the speech that has its place in the list, sample for sample."""
    rehearsal: Rehearsal | None = None

    def __bool__(self) -> bool:
        return bool(self.speech.recordings and self.noise.recordings)


@dataclass(frozen=True)
class Rehearsal:
    """What must not be forgotten: how a model treats other voices and other noises."""

    model: Model
    material: Material


def cleaning_device(training_device: Device) -> Device:
    """Where a run cleans audio. That torch can use a GPU does not mean that ONNX Runtime can."""
    return "cpu" if training_device == "cpu" else "auto"


@dataclass(frozen=True)
class TrainingRun:
    training: Material
    held_out: Material
    """False if the corpora were too small to spare any."""
    stft_size: int
    seed: int
    minutes: float | None
    start: Model | None
    checkpoint: Path | None
    device: Device
    report: Report
    renew: Callable[[Model, int], Material] | None = None
    """Gives the material of each later round, from the model so far and the number of the round."""

    @property
    def rate(self) -> int:
        return self.training.speech.rate

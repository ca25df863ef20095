"""What an experiment compares, and on what."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from unhiss.base.errors import UsageError, describe_invalid
from unhiss.base.settings import MIN_RATE_HZ, Label, Settings
from unhiss.methods.table import find_trainable
from unhiss.metrics.table import check_metrics
from unhiss.models.header import MAX_MODEL_RATE_HZ
from unhiss.training.plan import MAX_SEED

UNPROCESSED = "unprocessed"

Share = Annotated[float, Field(gt=0, lt=1)]


class Speech(Settings):
    corpus: Label = Field(description="Clean speech, a folder to each speaker: a path under the data folder, or an id.")
    speakers: Annotated[list[Label], Field(min_length=1)] | Annotated[int, Field(ge=1)] | None = Field(
        None, description="The folders to use, or how many to draw. By default, all."
    )
    split: Literal["speakers", "time"] = Field(
        "speakers", description="speakers: test on unheard ones. time: on other stretches of the same ones."
    )
    validation_share: Share = 0.1
    test_share: Share = 0.2
    clip_seconds: float = Field(6, ge=1, le=30)
    clips: int = Field(48, ge=2, le=10_000, description="The most test clips to use, each under every noise and SNR.")

    @model_validator(mode="after")
    def _leaves_some_for_training(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share leave nothing to train on")
        return self


class System(Settings):
    name: Label
    method: Label | None = Field(None, description="A method to train.")
    model: Label | None = Field(None, description="A finished model to use, or with `method`, to start from.")
    outputs: Label | None = Field(None, description="Or what another program made of the mixtures: a path, or an id.")
    settings: dict[str, Any] = Field(
        {}, description="Of the method; for a finished model, those that apply in enhancing."
    )
    minutes: float | None = Field(None, gt=0, le=100_000)
    training: Literal["each noise", "all noises"] = Field("each noise", description="A model for each, or one for all.")

    @model_validator(mode="after")
    def _can_be_had(self) -> Self:
        if bool(self.method or self.model) == bool(self.outputs) or (self.outputs and self.settings):
            raise ValueError("give a method to train or a model to use, or else outputs alone")
        try:
            if self.method:
                find_trainable(self.method).parse_settings(self.settings)
        except UsageError as error:
            raise ValueError(str(error)) from None
        return self


class Recipe(Settings):
    seed: int = Field(0, ge=0, le=MAX_SEED)
    repeats: int = Field(1, ge=1, le=20, description="Train each system this many times, on seeds from `seed` up.")
    sample_rate: int = Field(16_000, ge=MIN_RATE_HZ, le=MAX_MODEL_RATE_HZ)
    snrs: list[Annotated[float, Field(ge=-30, le=60)]] = Field([0, 5, 10], min_length=1, max_length=20)
    level_db: float = Field(-26, ge=-120, le=0, description="RMS of the speech in the test mixtures, in dBFS.")
    metrics: list[Label] = Field(["pesq_raw", "stoi", "sdr", "sir"], min_length=1, description="See /v1/metrics.")
    baseline: Label = Field(UNPROCESSED, description="The system that the paired differences are from.")
    score_on: Literal["test", "validation"] = Field("test", description="Choose settings on validation, never on test.")
    noise_training_seconds: float | None = Field(None, gt=0, description="By default the first half of each noise.")
    speech: Speech
    noises: dict[Label, Label] = Field(min_length=1, max_length=50, description="A name for each, and its path or id.")
    systems: list[System] = Field(min_length=1, max_length=50)

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        names = [UNPROCESSED, *(system.name for system in self.systems)]
        lists: dict[str, Sequence[object]] = {"system names": names, "snrs": self.snrs, "metrics": self.metrics}
        for what, values in lists.items():
            if len(set(values)) < len(values):
                raise ValueError(f"the {what} must all differ")
        if self.baseline not in names:
            raise ValueError(f"the baseline must be one of {', '.join(names)}")
        try:
            check_metrics(self.metrics)
        except UsageError as error:
            raise ValueError(str(error)) from None
        return self

    def seeds(self, system: System | None) -> list[int]:
        """The mixtures to score always follow `seed` alone."""
        return [(self.seed + each) % (MAX_SEED + 1) for each in range(self.repeats if system and system.method else 1)]


def read_recipe(path: Path) -> Recipe:
    try:
        return Recipe.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except UnicodeDecodeError:
        raise UsageError(f"{path}: a recipe must be saved as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
    except ValidationError as error:
        raise UsageError(f"{path}: {describe_invalid(error)}") from None

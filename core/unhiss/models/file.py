"""A model: one safetensors file whose header describes it. Nothing in it is ever run."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open

from unhiss.arrays import Tensors
from unhiss.atomic import atomic_path
from unhiss.errors import InputError, UsageError, describe_invalid
from unhiss.methods.interface import MethodSettings
from unhiss.methods.table import find_method
from unhiss.settings import MIN_RATE_HZ

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 2**30
MAX_MODEL_RATE_HZ = 48_000
SUFFIX = ".safetensors"


class Validation(BaseModel):
    """Mean scores on mixtures of speech and noise that training did not see."""

    mixtures: int
    input: dict[str, float]
    output: dict[str, float]
    baseline: dict[str, float] | None = Field(None, description="Of the model that training started from.")
    verdict: str | None = None


class Trial(BaseModel):
    """One point of a search for settings, with its score on held-out audio."""

    settings: dict[str, float]
    score: float


class ModelHeader(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    method: str
    settings: dict[str, Any] = Field(description="All of them, so that a new default cannot change an old model.")
    sample_rate: int | None = Field(None, ge=MIN_RATE_HZ, le=MAX_MODEL_RATE_HZ, description="None: any.")
    stft_size: int | None = Field(None, ge=16, le=8192, multiple_of=2)
    seed: int | None = None
    data_digest: str | None = Field(None, description="SHA-256 of the training audio.")
    validation: Validation | None = None
    search: list[Trial] = []
    notes: list[str] = []


@dataclass(frozen=True, eq=False)
class Model:
    header: ModelHeader
    tensors: Tensors = field(default_factory=dict, repr=False)

    @cached_property
    def settings(self) -> MethodSettings:
        return find_method(self.header.method).parse_settings(self.header.settings)

    @property
    def bins(self) -> int | None:
        return self.header.stft_size and self.header.stft_size // 2 + 1

    @property
    def frame_seconds(self) -> float:
        size, rate = self.header.stft_size, self.header.sample_rate
        return size / rate if size and rate else self.settings.frame_ms / 1000

    def with_settings(self, **changes: object) -> Self:
        """The same weights under other settings, for those that matter only when enhancing."""
        settings = find_method(self.header.method).parse_settings(self.header.settings | changes)
        return type(self)(self.header.model_copy(update={"settings": settings.model_dump(mode="json")}), self.tensors)

    def save(self, path: str | PathLike[str]) -> None:
        metadata = {"unhiss_format": str(FORMAT_VERSION), "unhiss": self.header.model_dump_json()}
        tensors = {name: np.ascontiguousarray(tensor) for name, tensor in self.tensors.items()}
        with atomic_path(Path(path)) as scratch:
            scratch.write_bytes(safetensors.numpy.save(tensors, metadata))


def read_header(path: Path) -> ModelHeader:
    """Checks the settings against their limits, and reads no tensor."""
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"a model may have {MAX_MODEL_BYTES:,} bytes at most")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            kinds = {file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118 (not a dict)
        if "unhiss" not in metadata or kinds - {"F32", "F16"}:
            raise InputError("a safetensors file, but not a model of unhiss")
        if (version := metadata.get("unhiss_format")) != str(FORMAT_VERSION):
            raise InputError(f"the model has format {version}, which needs a newer unhiss")
        header = ModelHeader.model_validate_json(metadata["unhiss"])
        method = find_method(header.method)
        settings = method.parse_settings(header.settings)
    except SafetensorError as error:
        raise InputError(f"not a model file, or a truncated one ({error})") from None
    except ValidationError as error:
        raise InputError(f"the model's header is invalid: {describe_invalid(error)}") from None
    except UsageError as error:
        raise InputError(f"the model's header is invalid: {error}") from None
    frame_ms = 1000 * (header.stft_size or 0) / (header.sample_rate or 1)
    if method.trainable and not (header.sample_rate and 0.9 < frame_ms / settings.frame_ms < 1.1):
        raise InputError("the model's header is invalid: its STFT does not fit its sample rate")
    return header


def read_model(path: Path) -> Model:
    model = Model(read_header(path), safetensors.numpy.load_file(path))
    check_tensors(model)
    return model


def check_tensors(model: Model) -> None:
    method = find_method(model.header.method)
    expected = method.maths.shapes(model) if method.trainable else {}
    if {name: tensor.shape for name, tensor in model.tensors.items()} != expected:
        raise InputError("the model's weights do not have the sizes that its settings call for")
    if not all(np.isfinite(tensor).all() for tensor in model.tensors.values()):
        raise InputError("the model's weights hold NaN or infinity")

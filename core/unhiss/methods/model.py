"""A model: a method, its settings and its weights, checked against each other."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from unhiss.base.arrays import Tensors
from unhiss.base.errors import InputError, UsageError
from unhiss.methods.interface import MethodSettings
from unhiss.methods.table import find_method
from unhiss.models.file import read_stored_header, read_tensors, write_model_file
from unhiss.models.header import ModelHeader


@dataclass(frozen=True, eq=False)
class Model:
    header: ModelHeader
    tensors: Tensors = field(default_factory=dict, repr=False)

    @cached_property
    def settings(self) -> MethodSettings:
        return find_method(self.header.method).parse_settings(self.header.settings)

    @property
    def frame_seconds(self) -> float:
        return self.header.frame_seconds or self.settings.frame_ms / 1000

    def shown_bins(self, size: int) -> int:
        """How many bins of frames of this size the method is given."""
        shown = round(self.header.band_hz * self.frame_seconds) + 1 if self.header.band_hz else size
        return min(size // 2 + 1, self.header.bins or size, shown)

    def with_settings(self, **changes: object) -> Self:
        """The same weights under other settings, for those that matter only when enhancing."""
        settings = find_method(self.header.method).parse_settings(self.header.settings | changes)
        return type(self)(self.header.model_copy(update={"settings": settings.model_dump(mode="json")}), self.tensors)

    def save(self, path: str | PathLike[str]) -> None:
        write_model_file(Path(path), self.header, self.tensors)


def read_header(path: Path) -> ModelHeader:
    """Checks the settings against their limits, and reads no tensor."""
    header = read_stored_header(path)
    try:
        method = find_method(header.method)
        settings = method.parse_settings(header.settings)
    except UsageError as error:
        raise InputError(f"the model's header is invalid: {error}") from None
    if method.trainable and not 0.9 < 1000 * (header.frame_seconds or 0) / settings.frame_ms < 1.1:
        raise InputError("the model's header is invalid: its STFT does not fit its sample rate")
    return header


def read_model(path: Path) -> Model:
    model = Model(read_header(path), read_tensors(path))
    check_tensors(model)
    return model


def check_tensors(model: Model) -> None:
    method = find_method(model.header.method)
    expected = method.maths.shapes(model.header, model.settings) if method.trainable else {}
    if {name: tensor.shape for name, tensor in model.tensors.items()} != expected:
        raise InputError("the model's weights do not have the sizes that its settings call for")
    if not all(np.isfinite(tensor).all() for tensor in model.tensors.values()):
        raise InputError("the model's weights hold NaN or infinity")

"""The state of a training run, in a safetensors file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from torch import Tensor

from unhiss.base.atomic import atomic_path
from unhiss.base.errors import UsageError
from unhiss.methods.model import Model
from unhiss.models.header import FORMAT_1_MASKNET, ModelHeader

FORMAT_VERSION = 2
_LATER_SETTINGS = {"amr": False, "inner_channels": 0}
"""Those that a stored run may lack, at the values that change nothing."""


class Position(BaseModel):
    format: int = FORMAT_VERSION
    fingerprint: str
    """Of all that must be the same for a run to carry on."""
    step: int = 0
    seconds: float = 0
    best_loss: float | None = None
    round: int = 0
    """Of a run whose material is renewed as it goes."""


@dataclass(frozen=True)
class Checkpoint:
    position: Position
    groups: dict[str, dict[str, Tensor]]

    def save(self, path: Path) -> None:
        flat = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group, tensors in self.groups.items()
            for name, tensor in tensors.items()
        }
        with atomic_path(path) as scratch:
            scratch.write_bytes(safetensors.torch.save(flat, {"position": self.position.model_dump_json()}))


def fingerprint(header: ModelHeader, start: Model | None, version: int = FORMAT_VERSION) -> str:
    idle = {name for name, value in _LATER_SETTINGS.items() if header.settings.get(name) == value}
    added: Any = {"settings": idle}
    if version == 1:
        added = {"band_hz": True, "settings": {*idle, *FORMAT_1_MASKNET, "output"}}
    digest = hashlib.sha256(header.model_dump_json(exclude=added).encode())
    for _, tensor in sorted(start.tensors.items()) if start else ():
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def read_checkpoint(path: Path, header: ModelHeader, start: Model | None) -> Checkpoint:
    """One of format 1 may hold a smaller masknet than the header's, and comes without the optimiser's moments."""
    try:
        with safe_open(path, "pt") as file:
            position = Position.model_validate_json(file.metadata()["position"])
    except SafetensorError, KeyError, TypeError, ValueError:
        raise UsageError(f"{path} is damaged, or no checkpoint; remove it to start afresh") from None
    if position.format > FORMAT_VERSION:
        raise UsageError(f"{path} has format {position.format}, which needs a newer unhiss")
    # Such a run began from the bundled weights of its time, which are no longer here to check it by.
    from_earlier_general = position.format == 1 and start is not None and "top.enter.weight" in start.tensors
    if position.fingerprint != fingerprint(header, start, position.format) and not from_earlier_general:
        raise UsageError(f"{path} is from a run with other data or settings; remove it to start afresh")
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in safetensors.torch.load_file(path).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    if position.format == 1:  # Its moments are in another order, and its held-out loss is of another measure.
        del groups["optimiser"]
        position = Position(fingerprint=fingerprint(header, start), step=position.step, seconds=position.seconds)
    return Checkpoint(position, groups)

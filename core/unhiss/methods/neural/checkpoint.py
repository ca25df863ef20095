"""The state of a training run, in a safetensors file."""

from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from torch import Tensor

from unhiss.atomic import atomic_path
from unhiss.errors import UsageError

FORMAT_VERSION = 1


class Position(BaseModel):
    format: int = FORMAT_VERSION
    fingerprint: str
    """Of all that must be the same for a run to carry on."""
    step: int = 0
    seconds: float = 0
    best_loss: float | None = None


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


def read_checkpoint(path: Path, fingerprint: str) -> Checkpoint:
    try:
        with safe_open(path, "pt") as file:
            position = Position.model_validate_json(file.metadata()["position"])
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise UsageError(f"{path} is damaged, or no checkpoint; remove it to start afresh") from None
    if (position.format, position.fingerprint) != (FORMAT_VERSION, fingerprint):
        raise UsageError(f"{path} is from a run with other data or settings; remove it to start afresh")
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in safetensors.torch.load_file(path).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    return Checkpoint(position, groups)

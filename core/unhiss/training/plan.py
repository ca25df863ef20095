"""A request to train, checked before any audio is read. Free of torch, so that the API can check it too."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec

from unhiss.base.errors import UsageError
from unhiss.base.settings import MIN_RATE_HZ
from unhiss.methods.interface import MethodSettings
from unhiss.methods.table import Method, find_trainable
from unhiss.models.header import MAX_MODEL_RATE_HZ, ModelHeader

DEFAULT_RATE_HZ = 16_000
MAX_SEED = 2**32 - 1
NEEDS_TORCH = "training a network needs torch, from the train extra: run pip install '.[train]' in a clone"


@dataclass(frozen=True)
class TrainingPlan:
    method: Method
    settings: MethodSettings
    rate: int
    seed: int
    minutes: float | None


def can_train_networks() -> bool:
    return find_spec("torch") is not None


def plan_training(
    method_name: str,
    settings: Mapping[str, object],
    *,
    sample_rate: int | None = None,
    seed: int = 0,
    minutes: float | None = None,
    start: ModelHeader | None = None,
    has_speech: bool = True,
) -> TrainingPlan:
    method = find_trainable(method_name)
    if not has_speech and (method.neural or start is None):
        raise UsageError(f"{method.name} needs clean speech" + ("" if method.neural else ", or a model to start from"))
    rate = sample_rate or (start and start.sample_rate) or DEFAULT_RATE_HZ
    if sample_rate is not None and not MIN_RATE_HZ <= sample_rate <= MAX_MODEL_RATE_HZ:
        raise UsageError(f"the sample rate must be from {MIN_RATE_HZ} to {MAX_MODEL_RATE_HZ} Hz")
    if not 0 <= seed <= MAX_SEED:
        raise UsageError(f"the seed must be from 0 to {MAX_SEED}")
    if minutes is not None and not minutes > 0:
        raise UsageError("minutes must be more than 0")
    if start is None:
        return TrainingPlan(method, method.parse_settings(settings), rate, seed, minutes)

    if start.method != method.name:
        raise UsageError(f"the model to start from is a {start.method}, not a {method.name}")
    if rate != start.sample_rate:
        raise UsageError(f"the model to start from works at {start.sample_rate} Hz; leave the sample rate out")
    inherited = {name: start.settings[name] for name in method.settings.STRUCTURE if name in start.settings}
    parsed = method.parse_settings({**inherited, **method.settings.WHEN_CONTINUING, **settings})
    if changed := [name for name, value in inherited.items() if parsed.model_dump(mode="json")[name] != value]:
        raise UsageError(f"{', '.join(changed)} cannot differ from the model to start from")
    return TrainingPlan(method, parsed, rate, seed, minutes)

"""A request to train, checked before any audio is read. Free of torch, so that the API can check it too."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.util import find_spec

from unhiss.base.errors import UsageError
from unhiss.base.settings import MIN_RATE_HZ
from unhiss.methods.catalogue import DEFAULT_MODEL
from unhiss.methods.interface import MethodSettings
from unhiss.methods.neural.settings import NeuralSettings
from unhiss.methods.table import Method, find_trainable
from unhiss.models.header import MAX_MODEL_RATE_HZ, ModelHeader

DEFAULT_RATE_HZ = 16_000
RECORDINGS_MINUTES = 5
_FROM_RECORDINGS = {"variety": 0.3}
MAX_SEED = 2**32 - 1
NEEDS_TORCH = (
    "training a network needs torch and silero-vad, from the train extra: run pip install '.[train]' in a clone"
)


@dataclass(frozen=True)
class TrainingPlan:
    method: Method
    settings: MethodSettings
    rate: int
    seed: int
    minutes: float | None
    noise_as_is: bool = False
    """Speech in the noise is not looked for."""


def start_name[Start](given: Start | None, corpora: Collection[str]) -> Start | str | None:
    """Learning from recordings always starts from a model."""
    return DEFAULT_MODEL if given is None and "recordings" in corpora else given


def _check_corpora(method: Method, corpora: Collection[str], has_start: bool) -> None:
    if "recordings" in corpora:
        if others := sorted(set(corpora) - {"recordings", "speech"}):
            raise UsageError(f"recordings cannot be combined with {' or '.join(others)}")
        if method.name != "masknet":
            raise UsageError(f"only masknet learns from recordings alone; {method.name} needs speech and noise")
    elif "clean" in corpora or "noisy" in corpora:
        if {"clean", "noisy"} != set(corpora) - {"rooms"}:
            raise UsageError("pairs need both clean and noisy, and neither speech nor noise")
    elif "noise" not in corpora:
        raise UsageError("give recordings, or speech and noise, or pairs as clean and noisy")
    elif "speech" not in corpora and (method.neural or not has_start):
        raise UsageError(f"{method.name} needs clean speech" + ("" if method.neural else ", or a model to start from"))


def can_train_networks() -> bool:
    return all(map(find_spec, ("torch", "silero_vad")))


def plan_training(
    method_name: str,
    settings: Mapping[str, object],
    *,
    sample_rate: int | None = None,
    seed: int = 0,
    minutes: float | None = None,
    start: ModelHeader | None = None,
    corpora: Collection[str] = ("speech", "noise"),
    noise_as_is: bool = False,
) -> TrainingPlan:
    """`corpora` are the kinds that are given, by the names of `train`'s arguments."""
    method = find_trainable(method_name)
    _check_corpora(method, corpora, start is not None)
    if "recordings" in corpora:
        minutes = RECORDINGS_MINUTES if minutes is None and not settings.get("steps") else minutes
        settings = {**_FROM_RECORDINGS, **settings}
    elif "clean" in corpora and issubclass(method.settings, NeuralSettings):
        settings = {"variety": 0, **settings}
    rate = sample_rate or (start and start.sample_rate) or DEFAULT_RATE_HZ
    if sample_rate is not None and not MIN_RATE_HZ <= sample_rate <= MAX_MODEL_RATE_HZ:
        raise UsageError(f"the sample rate must be from {MIN_RATE_HZ} to {MAX_MODEL_RATE_HZ} Hz")
    if not 0 <= seed <= MAX_SEED:
        raise UsageError(f"the seed must be from 0 to {MAX_SEED}")
    if minutes is not None and not minutes > 0:
        raise UsageError("minutes must be more than 0")
    if start is None:
        return TrainingPlan(method, method.parse_settings(settings), rate, seed, minutes, noise_as_is)

    if start.method != method.name:
        raise UsageError(f"the model to start from is a {start.method}, not a {method.name}")
    if rate != start.sample_rate:
        raise UsageError(f"the model to start from works at {start.sample_rate} Hz; leave the sample rate out")
    inherited = {name: start.settings[name] for name in method.settings.STRUCTURE if name in start.settings}
    parsed = method.parse_settings({**inherited, **method.settings.WHEN_CONTINUING, **settings})
    if changed := [name for name, value in inherited.items() if parsed.model_dump(mode="json")[name] != value]:
        raise UsageError(f"{', '.join(changed)} cannot differ from the model to start from")
    return TrainingPlan(method, parsed, rate, seed, minutes, noise_as_is)

"""Finding a model by name or path."""

from functools import cache
from os import PathLike
from pathlib import Path

from unhiss.base.errors import UsageError, naming
from unhiss.methods.model import Model, read_header, read_model
from unhiss.methods.table import all_methods, find_method
from unhiss.models import BUNDLED
from unhiss.models.file import SUFFIX
from unhiss.models.header import ModelHeader

DEFAULT_MODEL = "general"
SPEECH_DICTIONARY = "general-nmf"
_SUMMARIES = {
    DEFAULT_MODEL: "The best for most recordings",
    "fast": "For large batches",
    SPEECH_DICTIONARY: "The speech dictionary that a few seconds of noise are paired with",
}

ModelLike = Model | str | PathLike[str] | None


@cache
def bundled_headers() -> dict[str, ModelHeader]:
    """The models that need no file from the user: shipped weights, and methods that learn nothing."""
    shipped = {path.stem: read_header(path) for path in sorted(BUNDLED.glob(f"*{SUFFIX}"), key=lambda path: path.stem)}
    untrained = {
        name: ModelHeader(method=name, settings=method.settings().model_dump(mode="json"))
        for name, method in all_methods().items()
        if not method.trainable
    }
    return shipped | untrained


def summary_of(name: str, header: ModelHeader) -> str:
    verdict = header.validation and header.validation.verdict
    return _SUMMARIES.get(name) or verdict or find_method(header.method).summary


def bundled_path(name: str) -> Path | None:
    return BUNDLED / f"{name}{SUFFIX}" if name in bundled_headers() and name not in all_methods() else None


@cache
def _load_bundled(name: str) -> Model:
    path = bundled_path(name)
    return read_model(path) if path else Model(bundled_headers()[name])


def check_model_name(model: str | PathLike[str]) -> None:
    if model not in bundled_headers() and not Path(model).is_file():
        hint = "train it first" if model in all_methods() else f"the bundled ones are {', '.join(bundled_headers())}"
        raise UsageError(f"no model is called {str(model)!r}, and there is no such file; {hint}")


def load_model(model: ModelLike = None) -> Model:
    """A model from a bundled name or a file. None gives the default."""
    if isinstance(model, Model):
        return model
    model = DEFAULT_MODEL if model is None else model
    check_model_name(model)
    if isinstance(model, str) and model in bundled_headers():
        return _load_bundled(model)
    with naming(model):
        return read_model(Path(model))

"""Which code a result came from, so that none outlives it in an experiment's state."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path

from unhiss.methods.table import Method
from unhiss.metrics.table import Metric

# What computes a result, or gives a score where it is installed.
_LIBRARIES = {"numpy", "scipy", "soxr", "onnxruntime", "onnxruntime-gpu", "torch"}
_LIBRARIES |= {"pesq", "speechmos", "distillmos", "transformers", "jiwer"}


@cache
def _source_digest(package: str) -> str:
    """Of the source and not of a version number, which stays the same while code is worked on."""
    module, digest = import_module(package), hashlib.sha256()
    folders = getattr(module, "__path__", ())
    for path in sorted(path for each in folders for path in Path(each).rglob("*.py")) or [Path(module.__file__ or "")]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def _library_versions() -> list[str]:
    return sorted({f"{name}=={each.version}" for name in _LIBRARIES for each in distributions(name=name)})


def code_version(method: Method | None, metrics: Iterable[Metric] = ()) -> list[str]:
    """Of unhiss, of its libraries, and of the plug-ins that bring this method and these scores."""
    # A partial function has its module in what it wraps.
    measures = (getattr(each.measure, "func", each.measure) for each in metrics if each.measure)
    modules = ["unhiss", *([method.module] if method else []), *(each.__module__ for each in measures)]
    packages = sorted({each.partition(".")[0] for each in modules})
    return [*map(_source_digest, packages), *_library_versions()]

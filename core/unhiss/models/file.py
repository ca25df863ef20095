"""The model file: safetensors, with a header that describes the weights. Nothing in it is ever run."""

from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from unhiss.base.arrays import Tensors
from unhiss.base.atomic import atomic_path
from unhiss.base.errors import InputError, describe_invalid
from unhiss.models.header import ModelHeader

FORMAT_VERSION = 2
MAX_MODEL_BYTES = 2**30
SUFFIX = ".safetensors"


def write_model_file(path: Path, header: ModelHeader, tensors: Tensors) -> None:
    metadata = {"unhiss_format": str(FORMAT_VERSION), "unhiss": header.model_dump_json()}
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    with atomic_path(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(contiguous, metadata))


def read_stored_header(path: Path) -> ModelHeader:
    """In today's format, whichever it was saved in. Reads no tensor, and knows nothing of any method's settings."""
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"a model may have {MAX_MODEL_BYTES:,} bytes at most")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            kinds = {file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118 (not a dict)
        if "unhiss" not in metadata or kinds - {"F32", "F16"}:
            raise InputError("a safetensors file, but not a model of unhiss")
        if (version := metadata.get("unhiss_format")) not in ("1", str(FORMAT_VERSION)):
            raise InputError(f"the model has format {version}, which needs a newer unhiss")
        header = ModelHeader.model_validate_json(metadata["unhiss"])
    except SafetensorError as error:
        raise InputError(f"not a model file, or a truncated one ({error})") from None
    except ValidationError as error:
        raise InputError(f"the model's header is invalid: {describe_invalid(error)}") from None
    return header


def read_tensors(path: Path) -> Tensors:
    return safetensors.numpy.load_file(path)

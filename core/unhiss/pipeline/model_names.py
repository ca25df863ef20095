"""What reports and records call a model."""

import hashlib
import json
from functools import lru_cache

from unhiss.methods.catalogue import bundled_headers
from unhiss.methods.model import Model


@lru_cache(4)
def model_digest(model: Model) -> str:
    digest = hashlib.sha256(json.dumps([model.header.method, model.header.settings], sort_keys=True).encode())
    for name in sorted(model.tensors):
        digest.update(model.tensors[name].tobytes())
    return digest.hexdigest()


def model_name(model: Model) -> str:
    bundled = (name for name, header in bundled_headers().items() if header == model.header)
    return next(bundled, None) or f"{model.header.method} {model_digest(model)[:12]}"

"""What a report calls a model."""

import hashlib
from functools import lru_cache

from unhiss.methods.catalogue import bundled_headers
from unhiss.methods.model import Model


@lru_cache(maxsize=4)
def model_name(model: Model) -> str:
    if name := next((name for name, header in bundled_headers().items() if header == model.header), None):
        return name
    digest = hashlib.sha256(model.header.model_dump_json().encode())
    for _, tensor in sorted(model.tensors.items()):
        digest.update(tensor.tobytes())
    return f"{model.header.method} {digest.hexdigest()[:12]}"

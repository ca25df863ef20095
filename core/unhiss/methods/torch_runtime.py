"""Choosing a device, and the fastest arithmetic on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from unhiss.errors import UnhissError, UsageError
from unhiss.methods.interface import Device


def pick_device(wanted: Device) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise UsageError("CUDA was asked for, but torch finds no GPU")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def no_denormals() -> Iterator[None]:
    """Values that decay towards zero slow a processor many times over. The switch is per thread."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def explaining_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
            raise UnhissError(f"out of memory; {advice}") from None
        raise


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Natively: where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    abilities = torch.cpu.get_capabilities()
    return bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))

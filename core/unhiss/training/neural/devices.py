"""Choosing a device, and the fastest arithmetic on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from unhiss.base.errors import UsageError
from unhiss.base.settings import Device
from unhiss.training.devices import gpu_problem


def pick_device(wanted: Device) -> torch.device:
    if wanted == "cuda" and (problem := gpu_problem()):
        raise UsageError(f"CUDA was asked for, but {problem}")
    return torch.device("cuda" if wanted != "cpu" and not gpu_problem() else "cpu")


@contextmanager
def no_denormals() -> Iterator[None]:
    """Values that decay towards zero slow a processor many times over. The switch is per thread."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def tensor_cores(wanted: bool) -> Iterator[None]:
    """Lets a GPU round the factors of float32 products to 10 bits, and try kernels for each shape of convolution."""
    products, convolutions = torch.backends.cuda.matmul, torch.backends.cudnn
    before = products.allow_tf32, convolutions.allow_tf32, convolutions.benchmark
    products.allow_tf32 = convolutions.allow_tf32 = convolutions.benchmark = wanted
    try:
        yield
    finally:
        products.allow_tf32, convolutions.allow_tf32, convolutions.benchmark = before


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Natively: where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    abilities = torch.cpu.get_capabilities()
    return bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))

"""Whether torch can train on a GPU. Importing this does not load it."""

from functools import cache

from unhiss.training.plan import NEEDS_TORCH, can_train_networks


@cache
def gpu_problem() -> str | None:
    """Why no GPU can train, found by running a convolution on it. None if one can."""
    if not can_train_networks():
        return NEEDS_TORCH
    import torch

    if not torch.cuda.is_available():
        return "torch finds no GPU"
    try:
        ones = torch.ones(1, 1, 4, 4, device="cuda")
        torch.conv2d(ones, ones).item()
    except RuntimeError as error:  # A card too old for this build, a driver too old for it, or no memory left.
        return f"the GPU cannot be used: {error}"
    return None

"""How long work reports back."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called with the fraction done. To cancel the work, raise from it."""


def ignore(_: object) -> None:
    pass


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """The progress of one stage, which fills `start` to `end` of the whole."""
    return lambda fraction: progress(start + fraction * (end - start))

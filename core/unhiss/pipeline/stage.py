"""What a step of the pipeline must provide. It knows nothing of files, threads, progress or jobs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

from unhiss.base.arrays import Samples

Replay = Callable[[], Iterable[Samples]]
"""Gives the whole recording in blocks, as often as it is called."""


@dataclass(frozen=True)
class Chunk:
    """A part of the recording with its context, which is shorter only at the recording's ends."""

    samples: Samples
    """As the stages before have left it."""
    original: Samples
    """The same stretch before any cleaning. For a stage that finishes, the same as `samples`."""
    keep: slice
    """The part itself."""
    position: int
    """Of the first sample in the recording, for a stage that works on a grid."""


class Stage(ABC):
    finishes: ClassVar[bool] = False
    """It comes after the cleaning, so what it changes is no part of the removed noise."""
    wants_first_pass = False
    margin = 0
    """Samples to each side that the result at one sample depends on."""

    def first_pass(self, replay: Replay) -> list[str]:
        """Measure the whole before any chunk is asked for, and return notes for the user.

        A stage that cleans is shown the input, and one that finishes is shown what reaches it.
        """
        return []

    @abstractmethod
    def process(self, chunk: Chunk) -> Samples:
        """What `chunk.samples[chunk.keep]` becomes, with no delay. Threads call this at once, in any order."""

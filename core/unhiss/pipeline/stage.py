"""What a step of the pipeline must provide. It knows nothing of files, threads, progress or jobs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from unhiss.base.arrays import Samples
from unhiss.pipeline.findings import Finding

Replay = Callable[[], Iterable[Samples]]
"""Gives the whole recording in blocks, as often as it is called."""


@dataclass(frozen=True)
class Chunk:
    """A part of the recording with its context, which is shorter only at the recording's ends."""

    samples: Samples
    """As the stages before have left it."""
    original: Samples
    """The same stretch before any cleaning, but repaired. For a stage that finishes, the same as `samples`."""
    keep: slice
    """The part itself."""
    position: int
    """Of the first sample in the recording, for a stage that works on a grid."""
    findings: list[Finding] = field(default_factory=list)
    """What the stages before have found. A stage adds its own, which become the report's events."""


class Stage(ABC):
    finishes: ClassVar[bool] = False
    """It comes after the cleaning, so what it changes is no part of the removed noise."""
    repairs: ClassVar[bool] = False
    """What it gives counts as the original from then on, so that no later mix brings the damage back."""
    wants_first_pass = False
    margin = 0
    """Samples to each side that the result at one sample depends on."""
    earshot = 0
    """Samples to each side that it only listens to, to decide what to do. Unlike margins, these do not add up."""

    def first_pass(self, replay: Replay) -> list[str]:
        """Measure the whole before any chunk is asked for, and return notes for the user.

        A stage that cleans is shown the input, and one that finishes is shown what reaches it.
        """
        return []

    @abstractmethod
    def process(self, chunk: Chunk) -> Samples:
        """What `chunk.samples[chunk.keep]` becomes, with no delay. Threads call this at once, in any order."""


def context_of(stages: Sequence[Stage]) -> int:
    """The samples that these need to each side of a part."""
    return max([sum(each.margin for each in stages), *(each.earshot for each in stages)])


def through(stages: Sequence[Stage], chunk: Chunk) -> Samples:
    """Each stage works out the part, and as much around it as the stages after it need."""
    for number, stage in enumerate(stages):
        later = context_of(stages[number + 1 :])
        start, stop = max(0, chunk.keep.start - later), min(len(chunk.samples), chunk.keep.stop + later)
        samples = stage.process(replace(chunk, keep=slice(start, stop)))
        keep = slice(chunk.keep.start - start, chunk.keep.stop - start)
        chunk = Chunk(
            samples,
            samples if stage.repairs else chunk.original[start:stop],
            keep,
            chunk.position + start,
            chunk.findings,
        )
    return chunk.samples[chunk.keep]

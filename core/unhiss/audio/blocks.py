"""Operations on streams of sample blocks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import soxr

from unhiss.base.arrays import Samples


def sliced(blocks: Iterable[Samples], start: int, stop: int | None = None) -> Iterator[Samples]:
    position = 0
    for block in blocks:
        part = block[max(0, start - position) : None if stop is None else stop - position]
        position += len(block)
        if len(part):
            yield part
        if stop is not None and position >= stop:
            return


def resampled(blocks: Iterable[Samples], rate: int, new_rate: int) -> Iterator[Samples]:
    if rate == new_rate:
        yield from blocks
        return
    stream = None
    for block in blocks:
        stream = stream or soxr.ResampleStream(rate, new_rate, block.shape[1], dtype=block.dtype)
        if len(converted := stream.resample_chunk(np.ascontiguousarray(block))):
            yield converted
    if stream and len(tail := stream.resample_chunk(np.ascontiguousarray(block[:0]), last=True)):
        yield tail


def with_context(blocks: Iterable[Samples], size: int, margin: int, lead: int = 0) -> Iterator[tuple[Samples, slice]]:
    """Cut a stream into chunks of `size`. Yields each with up to `margin` on both sides, and its place in that.

    The first `lead` samples are only context. The last chunk may be longer by up to `margin`, which saves a window
    that would be mostly context.
    """
    held: list[Samples] = []
    length = 0
    for block in blocks:
        held.append(block)
        length += len(block)
        while length > lead + size + margin:
            window = np.concatenate(held) if len(held) > 1 else held[0]
            keep = slice(lead, lead + size)
            lead = min(keep.stop, margin)
            held = [window[keep.stop - lead :]]  # Before the wait, so that the blocks are not held twice.
            length = len(held[0])
            yield window[: keep.stop + margin], keep
    if length > lead:
        yield np.concatenate(held) if len(held) > 1 else held[0], slice(lead, length)


def in_order[In, Out](submit: Callable[[In], Future[Out]], items: Iterable[In], ahead: int) -> Iterator[Out]:
    """The results for `items`, with no more than `ahead` started beyond the one that is awaited."""
    pending: deque[Future[Out]] = deque()
    for item in items:
        pending.append(submit(item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def map_on_threads[In, Out](function: Callable[[In], Out], items: Iterable[In], threads: int) -> Iterator[Out]:
    if threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from in_order(lambda item: pool.submit(function, item), items, ahead=threads)


def mono(block: Samples) -> Samples:
    """The mean of the channels, or the loudest of them if they cancel."""
    if block.shape[1] == 1:
        return block
    mean, energies = block.mean(axis=1, keepdims=True), np.einsum("ij,ij->j", block, block)
    cancels = np.sum(mean**2) < 0.1 * energies.mean()
    return block[:, [energies.argmax()]] if cancels else mean

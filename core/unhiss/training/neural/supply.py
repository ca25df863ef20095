"""Keeping a GPU in batches. It learns from them faster than a dozen cores can mix them."""

import mmap
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np
import torch

from unhiss.base.arrays import Tensors
from unhiss.base.process import available_cores
from unhiss.batch.processes import forks_or_threads
from unhiss.training.neural.network import Batch

_MOST_MIXERS = 24
_MOST_KEPT, _KEPT_MEMORY_SHARE = 256, 0.2
_MOST_USES = 4  # Of a batch, on average. Up to there, one that is seen again teaches almost as much as a new one.


@contextmanager
def supplied(make: Callable[[int], list[Tensors]], first: int, device: torch.device) -> Iterator[Iterator[Batch]]:
    """The batches from `first` on, of the examples that `make` gives. While none is ready, recent ones come again."""
    mixers, sample = min(_MOST_MIXERS, max(1, available_cores() - 1)), make(first)
    # Memory that forked processes share, since a pipe carries too little.
    slots = {
        name: np.frombuffer(mmap.mmap(-1, 2 * mixers * len(sample) * each.nbytes), each.dtype).reshape(
            2 * mixers, len(sample), *each.shape
        )
        for name, each in sample[0].items()
    }

    def mix(number: int) -> int:
        examples, slot = make(number), number % (2 * mixers)
        for name, each in slots.items():
            np.stack([example[name] for example in examples], out=each[slot])
        return slot

    def batches() -> Iterator[Batch]:
        room = _KEPT_MEMORY_SHARE * _free_bytes(device) / sum(each[0].nbytes for each in slots.values())
        numbers, kept, spare_uses = count(first), deque[Batch](maxlen=max(1, min(_MOST_KEPT, int(room)))), 0
        pending = deque(submit(next(numbers)) for _ in range(2 * mixers))
        rng = np.random.default_rng(first)
        while True:
            if spare_uses and not pending[0].done():
                spare_uses -= 1
                yield kept[int(rng.integers(len(kept)))]
                continue
            slot = pending.popleft().result()
            kept.append(send({name: torch.from_numpy(each[slot]) for name, each in slots.items()}))
            pending.append(submit(next(numbers)))
            spare_uses = min(spare_uses, len(kept)) + _MOST_USES - 1
            yield kept[-1]

    send = _sender(device)
    with forks_or_threads(mix, mixers) as submit:
        yield batches()


def _free_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0]


def _sender(device: torch.device) -> Callable[[Batch], Batch]:
    """It copies beside the work that the device has in hand."""
    beside = torch.cuda.Stream(device)

    def send(batch: Batch) -> Batch:
        with torch.cuda.stream(beside):
            sent = {name: each.to(device) for name, each in batch.items()}
        for each in sent.values():
            each.record_stream(torch.cuda.current_stream())
        return sent

    return send

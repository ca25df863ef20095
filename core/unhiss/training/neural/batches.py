"""Making batches, and finding their gradients with every core busy."""

from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from unhiss.base.arrays import Tensors
from unhiss.methods.neural.settings import NeuralSettings
from unhiss.training.neural.devices import no_denormals
from unhiss.training.neural.network import Batch, Network
from unhiss.training.neural.replay import replayed
from unhiss.training.neural.supply import supplied
from unhiss.training.run import Material
from unhiss.training.scenes.examples import scene_source

Gradient = tuple[Tensor, ...]
"""The loss, and then its gradient for each of the network's parameters."""


class Batches:
    """Each example follows from the seed and its place alone, so a resumed run sees what a whole one would."""

    def __init__(self, network: Network, material: Material, settings: NeuralSettings, size: int, seed: int) -> None:
        self._network, self._scene = network, scene_source(material, settings, size)
        self._rows, self._seed = range(settings.batch_size), seed

    def _examples(self, number: int, rows: range | None = None) -> list[Tensors]:
        generators = (np.random.default_rng([self._seed, number, row]) for row in rows or self._rows)
        return [self._network.task.example(self._scene(rng)) for rng in generators]

    def make(self, number: int, rows: range | None = None) -> Batch:
        examples = self._examples(number, rows)
        return {name: torch.from_numpy(np.stack([each[name] for each in examples])) for name in examples[0]}

    def gradients(self, first: int) -> Generator[Gradient]:
        """Of each batch from `first` on, at the weights that the network has when it is asked for."""
        # The mixing threads fill the cores already, and numpy's own would spin beside them.
        with threadpool_limits(1, "blas"):
            yield from (self._on_gpu if self._network.device.type == "cuda" else self._side_by_side)(first)

    def _gradient(self, batch: Batch, share: float = 1) -> Gradient:
        loss = share * self._network.loss(batch)
        return loss.detach(), *torch.autograd.grad(loss, self._network.parameters())

    def _on_gpu(self, first: int) -> Iterator[Gradient]:
        device = self._network.device
        with supplied(self._examples, first, device) as batches:
            batch = next(batches)
            names = list(batch)
            gradient_of = replayed(lambda *parts: self._gradient(dict(zip(names, parts, strict=True))), device)
            while True:
                gradient = gradient_of(*batch.values())
                batch = next(batches)  # While the GPU works.
                yield gradient

    def _side_by_side(self, first: int) -> Iterator[Gradient]:
        """Threads that each take some of the examples do better than threads within each operation."""
        threads = torch.get_num_threads()
        ways = min(threads, len(self._rows))
        parts = [self._rows[start::ways] for start in range(ways)]

        def of_part(batch: Future[Batch], rows: range) -> Gradient:
            with no_denormals():
                return self._gradient(batch.result(), len(rows) / len(self._rows))

        torch.set_num_threads(threads // ways)  # For this thread too, whose helpers would wait for busy cores.
        try:
            with ThreadPoolExecutor(ways) as pool:
                made = [pool.submit(self.make, first, rows) for rows in parts]
                for following in count(first + 1):
                    found = pool.map(of_part, made, parts)
                    # Mixing needs no weights, so it fills the wait for the slowest part and for the optimiser.
                    made = [pool.submit(self.make, following, rows) for rows in parts]
                    yield tuple(sum(others, one) for one, *others in zip(*found, strict=True))
        finally:
            torch.set_num_threads(threads)

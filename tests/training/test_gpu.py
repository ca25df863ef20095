"""Training on a GPU. The supply of batches is also tested without one."""

import multiprocessing
import os
import time
from collections import Counter
from contextlib import closing, nullcontext
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tests.support import signals
from tests.support.models import QUICK, model_of, train
from tests.support.networks import network_of
from unhiss.methods import devices
from unhiss.methods.table import METHODS
from unhiss.training.devices import gpu_problem
from unhiss.training.neural import loop, supply
from unhiss.training.neural.batches import Batches
from unhiss.training.neural.devices import tensor_cores
from unhiss.training.neural.optimiser import Optimiser
from unhiss.training.neural.replay import replayed

needs_cuda = pytest.mark.skipif(bool(gpu_problem()), reason="no GPU")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)


@pytest.fixture
def supplied(monkeypatch):
    """With three mixers, and the processor's memory for a GPU's."""
    monkeypatch.setattr(supply, "available_cores", lambda: 4)
    monkeypatch.setattr(supply, "_free_bytes", lambda _: 10**9)
    monkeypatch.setattr(supply, "_sender", lambda _: lambda batch: {name: each.clone() for name, each in batch.items()})
    return lambda make: supply.supplied(make, 5, CPU)


def examples(number):
    return [{"rows": np.full((3, 2), number + row / 4, np.float32), "mixer": np.array([os.getpid()])} for row in (0, 1)]


def slow_examples(number):
    time.sleep(0.05)
    return examples(number)


@pytest.mark.parametrize("daemon", [False, True])
def test_every_batch_comes_whole_and_in_order_and_some_again_while_the_mixers_are_behind(daemon, supplied, monkeypatch):
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", daemon)
    with supplied(slow_examples) as batches:
        seen = list(islice(batches, 120))
    numbers = [int(each["rows"][0, 0, 0]) for each in seen]
    for number, batch in zip(numbers, seen, strict=True):
        np.testing.assert_array_equal(batch["rows"], [each["rows"] for each in examples(number)])
    uses = Counter(numbers)
    assert list(uses) == list(range(5, 5 + len(uses)))
    assert 120 / 4 <= len(uses) < 120
    assert (os.getpid() in {int(each["mixer"][0, 0]) for each in seen}) == daemon
    assert not multiprocessing.active_children()


def test_a_mixer_s_error_ends_the_training(supplied):
    def make(number):
        return slow_examples(number) if number < 9 else 1 / 0

    with pytest.raises(ZeroDivisionError), supplied(make) as batches:
        list(islice(batches, 100))


class OnlyOnTheDevice(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), named=None):
        tensors = [each for each in tree_leaves((arguments, named)) if isinstance(each, torch.Tensor)]
        assert all(each.is_meta or not each.ndim for each in tensors), f"{function} takes the processor's memory"
        assert function is not torch.ops.aten.lift_fresh.default, "a tensor is made from Python's numbers"
        return function(*arguments, **named or {})


@pytest.mark.parametrize("name", ["general", "pl-nmf-dnn"])
def test_a_second_gradient_moves_nothing_to_or_from_the_device(name, material_with, monkeypatch):
    """As a CUDA graph requires. The meta device holds no values, so to read one back fails."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    model = model_of(name).with_settings(batch_size=2, crop_seconds=1)
    material = material_with([signals.hiss(32_000)], 16_000, model.header.sample_rate)
    network = network_of(model, "meta")
    made = Batches(network, material, model.settings, model.header.stft_size, seed=0).make(0)
    batch = {key: each.to("meta") for key, each in made.items()}
    for mode in (nullcontext(), OnlyOnTheDevice()):
        with mode:
            assert all(each.is_meta for each in torch.autograd.grad(network.loss(batch), network.parameters()))


@needs_cuda
@pytest.mark.parametrize("name", ["general", "pl-nmf-dnn"])
def test_a_replayed_gradient_is_the_processor_s(name, material_with, monkeypatch):
    monkeypatch.setattr(supply, "_MOST_USES", 1)
    model = model_of(name).with_settings(batch_size=2, crop_seconds=1, variety=1)
    material = material_with([signals.noisy() - signals.speech()], 16_000, model.header.sample_rate)
    sources = [
        Batches(network_of(model, on), material, model.settings, model.header.stft_size, 0) for on in (CPU, CUDA)
    ]
    with closing(sources[0].gradients(0)) as gradients:
        expected = list(islice(gradients, 6))
    with tensor_cores(False), closing(sources[1].gradients(0)) as gradients:
        for wanted, found in zip(expected, gradients, strict=False):
            wanted, found = (torch.cat([part.flatten().cpu() for part in each[1:]]) for each in (wanted, found))
            assert (found - wanted).norm() < 0.02 * wanted.norm()


@needs_cuda
def test_a_replayed_optimiser_takes_the_processor_s_steps():
    def descended(device):
        generator = torch.Generator().manual_seed(0)
        shapes = [(16, 8, 3, 3), (16, 8, 3, 3), (24, 8), (16,)]
        weights = [torch.randn(each, generator=generator).to(device).requires_grad_() for each in shapes]
        optimiser = Optimiser(weights, 0.1)

        def step(rate, *slopes):
            for weight, slope in zip(weights, slopes, strict=True):
                weight.grad = slope
            optimiser.step(rate)

        step = replayed(step, device)
        for rate in torch.linspace(0.01, 0.1, 8):
            step(rate.to(device), *(torch.randn(each, generator=generator).to(device) for each in shapes))
        return [each.detach().cpu() for each in weights]

    torch.testing.assert_close(descended(CUDA), descended(CPU), atol=1e-3, rtol=0)


@needs_cuda
@pytest.mark.parametrize("method", [name for name in QUICK if METHODS[name].neural])
def test_a_gpu_learns_as_much_as_the_processor(method):
    on_gpu, on_cpu = (each.header.validation.output for each in (train(method, device="cuda"), model_of(method)))
    assert on_gpu["si_sdr"] > on_cpu["si_sdr"] - 1.5


@needs_cuda
@pytest.mark.parametrize(("first", "then"), [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_carries_on_on_either_device(first, then, tmp_path):
    def stop(progress):
        if progress.checkpointed and progress.step > 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("masknet", device=first, checkpoint=tmp_path / "state", report=stop)
    reports = []
    model = train("masknet", device=then, checkpoint=tmp_path / "state", report=reports.append)
    assert min(each.step for each in reports if each.step) > 9
    assert model.header.validation.output["si_sdr"] > model_of("masknet").header.validation.output["si_sdr"] - 1.5


def test_a_run_on_a_gpu_is_scored_though_onnx_runtime_cannot_use_it(monkeypatch):
    monkeypatch.setattr(loop, "pick_device", lambda _: CPU)
    monkeypatch.setattr(devices, "gpu_problem", lambda: "onnxruntime-gpu is not installed")
    assert train("dnn", {"steps": 2}, device="cuda").header.validation.output

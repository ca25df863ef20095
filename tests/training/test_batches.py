from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import torch

from tests.support import signals
from tests.support.models import model_of
from tests.support.networks import network_of
from unhiss.training.neural.batches import Batches


@pytest.fixture
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield request.param
    torch.set_num_threads(before)


@pytest.mark.parametrize("threads", [1, 2, 4], indirect=True)
@pytest.mark.parametrize("name", ["general", "pl-nmf-dnn"])
def test_the_parts_of_a_batch_add_up_to_its_gradient_on_any_number_of_threads(name, threads, material_with):
    model = model_of(name).with_settings(batch_size=3, crop_seconds=1, precision="float32", variety=1)
    network, header = network_of(model), model.header
    material = material_with([signals.noisy() - signals.speech()], 16_000, header.sample_rate)
    batches = Batches(network, material, model.settings, header.stft_size, seed=0)
    loss = network.loss(batches.make(7))
    expected = (loss, *torch.autograd.grad(loss, list(network.parameters())))

    with closing(batches.gradients(7)) as gradients:
        for found, whole in zip(next(gradients), expected, strict=True):
            assert (found - whole).norm() <= 0.01 * whole.norm()
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == threads

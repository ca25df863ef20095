from itertools import pairwise
from unittest.mock import Mock

import numpy as np
import onnxruntime
import pytest
import torch

import unhiss
from tests.support import signals
from tests.support.models import QUICK, model_of, train
from tests.support.networks import network_of
from tests.support.signals import decibels
from unhiss.audio.stft import stft
from unhiss.methods import devices
from unhiss.methods.neural import int8
from unhiss.methods.neural.enhancer import NetworkEnhancer
from unhiss.methods.neural.masknet import TAPS, Masknet, neighbour_sum
from unhiss.methods.neural.onnx_graph import trace
from unhiss.methods.neural.progressive import Progressive, _softplus
from unhiss.methods.neural.settings import PlNmfDnnSettings
from unhiss.models.header import ModelHeader
from unhiss.training.neural import devices as torch_devices
from unhiss.training.neural import network, progressive, torch_layers
from unhiss.training.neural.batches import Batches
from unhiss.training.neural.optimiser import orthogonalised
from unhiss.training.scenes.maker import Scene


def test_the_gradient_at_the_activations_is_the_slides_formula():
    bases = torch.tensor(model_of("pl-nmf-dnn").tensors["outputs.2.bases"])
    generator = torch.Generator().manual_seed(0)
    activations, target = (
        torch.rand(5, 32, generator=generator, requires_grad=True),
        torch.rand(5, 257, generator=generator),
    )
    progressive.rebuilt_error(activations @ bases, target, compression=1).sum().backward()
    b = bases.T.numpy()
    expected = [b.T @ (b @ a - y) for a, y in zip(activations.detach().numpy(), target.numpy(), strict=True)]
    np.testing.assert_allclose(activations.grad, expected, atol=1e-4)


@pytest.mark.parametrize(("snr", "expected"), [(-5, [5, 15]), (10, [10, 15]), (30, [30, 30])])
def test_stage_targets_rise_in_snr_and_never_add_noise(snr, expected):
    # Speech and noise in bins of their own, so that a magnitude shows both.
    speech, noise = np.zeros((2, 9, 4), np.complex64)
    speech[:, 0], noise[:, 1] = 1, 10 ** (-snr / 20)
    *stages, clean = progressive.stage_targets(Scene(speech, noise), (5, 15))
    assert [-decibels(stage[:, 1]) for stage in stages] == pytest.approx(expected, abs=0.01)
    np.testing.assert_array_equal(clean, np.abs(speech))


@pytest.mark.parametrize("spans", [(), (1, 1, 1), (1, 3, 7), (2, 4)])
def test_neighbours_are_means_of_adjoining_stretches_on_each_side(spans):
    magnitude = np.exp(np.random.default_rng(0).normal(size=(60, 1))).astype(np.float32)
    header = ModelHeader(method="pl-nmf-dnn", settings={}, sample_rate=8_000, stft_size=256)
    inputs = Progressive(header, PlNmfDnnSettings(context_spans=spans)).context(magnitude)
    own, *neighbours, mean = inputs[30]
    logs, edges = inputs[:, 0] + inputs[:, -1], np.cumsum([0, *spans])
    stretches = [(logs[30 - far : 30 - near], logs[31 + near : 31 + far]) for near, far in pairwise(edges)]
    assert own + mean == pytest.approx(np.log(magnitude[30, 0] + 1e-3) + 1.4, abs=1e-5)
    assert neighbours == pytest.approx([each.mean() - mean for pair in stretches for each in pair], abs=1e-5)


def test_the_four_systems_are_two_switches():
    def switches(name):
        tensors = model_of(name).tensors
        return sum(
            key.startswith("outputs") and key.endswith("weight") for key in tensors
        ), "outputs.0.bases" in tensors

    assert list(map(switches, ["dnn", "pl-dnn", "nmf-dnn", "pl-nmf-dnn"])) == [
        (1, False),
        (3, False),
        (1, True),
        (3, True),
    ]


def test_bases_are_learnt_for_each_stage_and_then_stay_fixed():
    trained, barely = model_of("pl-nmf-dnn").tensors, train("pl-nmf-dnn", {"steps": 1}).tensors
    bases = [trained[f"outputs.{stage}.bases"] for stage in range(3)]
    assert min(each.min() for each in bases) >= 0
    assert not np.allclose(bases[0], bases[2])
    np.testing.assert_array_equal(bases[2], barely["outputs.2.bases"])


@pytest.mark.parametrize("method", ["masknet", "pl-nmf-dnn"])
def test_an_interrupted_run_resumes_to_the_same_weights(method, tmp_path):
    def interrupt(progress):
        if progress.checkpointed and progress.fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(method, checkpoint=tmp_path / "state", report=interrupt)
    with pytest.raises(unhiss.UsageError, match="other data or settings"):
        train(method, checkpoint=tmp_path / "state", seed=1)
    reports = []
    resumed = train(method, checkpoint=tmp_path / "state", report=reports.append)
    assert min(each.step for each in reports if each.step) > QUICK[method]["steps"] / 2
    np.testing.assert_equal(resumed.tensors, model_of(method).tensors)


def test_a_time_budget_ends_training():
    reports = []
    train("dnn", {"steps": 10**8}, minutes=0.01, report=reports.append)
    assert [each.fraction for each in reports if each.validation_loss][-1] == 1


def test_divergence_and_lack_of_memory_say_what_to_change(monkeypatch):
    with pytest.raises(unhiss.UnhissError, match=r"diverged .* lower learning_rate"):
        train("masknet", {"learning_rate": 10, "weight_decay": 0, "steps": 200})
    monkeypatch.setattr(torch_layers, "linear", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(unhiss.UnhissError, match="out of memory; lower batch_size"):
        train("dnn")


def test_fine_tuning_reports_the_starting_models_scores_and_says_when_it_is_no_better():
    options = {"speech": signals.EXAMPLES / "speech", "noise": signals.EXAMPLES / "noise", "start_from": "general"}
    scores = unhiss.train("masknet", settings={"steps": 1, "learning_rate": 1e-9}, **options).header.validation
    assert scores.output == pytest.approx(scores.baseline, abs=0.01)
    assert "no better than the model it started from" in scores.verdict
    with pytest.raises(unhiss.UsageError, match="channels cannot differ"):
        unhiss.train("masknet", settings={"channels": 8}, **options)


@pytest.mark.parametrize("name", ["general", "pl-nmf-dnn"])
def test_bfloat16_gives_nearly_the_gradient_that_float32_does(name, monkeypatch, material_with):
    monkeypatch.setattr(network, "has_bfloat16", lambda _: True)
    model = model_of(name).with_settings(batch_size=2, crop_seconds=1, variety=0, perceptual_weight=0)
    material = material_with([signals.hiss(32_000)], 16_000, model.header.sample_rate)
    gradients = []
    for each in (network_of(model), network_of(model, reduced_precision=True)):
        loss = each.loss(Batches(each, material, model.settings, model.header.stft_size, seed=0).make(0))
        gradients.append(torch.cat([slope.flatten() for slope in torch.autograd.grad(loss, each.parameters())]))
    assert 1e-4 < (gradients[1] - gradients[0]).norm() / gradients[0].norm() < 0.3


@pytest.mark.parametrize("name", ["general", "masknet", "dnn", "pl-dnn", "nmf-dnn", "pl-nmf-dnn"])
@pytest.mark.parametrize("seconds", [0.01, 2])
def test_training_and_cleaning_compute_the_same(name, seconds):
    model = model_of(name)
    trained, rate = network_of(model), model.header.sample_rate
    design = trained.task.design
    spectrum = stft(signals.noisy(rate, seconds) + signals.hiss(round(rate * seconds), 0.003), model.header.stft_size)
    inputs, enhancer = design.inputs(spectrum[None]), NetworkEnhancer(design, model.tensors, "cpu")
    with torch.no_grad():
        expected = trained.outputs({key: torch.tensor(rows)[None] for key, rows in inputs.items()})
    for key, rows in enhancer.outputs(inputs).items():
        np.testing.assert_allclose(rows, expected[key][0], atol=2e-4, rtol=1e-3)
    if model.header.method == "masknet":
        filtered = trained.task.filtered(torch.tensor(spectrum[None, :, : design.main_bins]), expected)
        without_room = {key: rows for key, rows in enhancer.outputs(inputs).items() if key != "room"}
        cleaned = design.filtered(spectrum[None], without_room)
        np.testing.assert_allclose(cleaned[..., : design.main_bins], filtered, atol=1e-5)


def test_a_bin_is_filtered_from_the_neighbours_that_its_taps_name():
    rng = np.random.default_rng(0)
    spectrum, taps = rng.normal(size=(6, 5, 2)) @ [1, 1j], rng.normal(size=(6, 5, len(TAPS), 2)) @ [1, 1j]
    expected = np.zeros_like(spectrum)
    for (frame, bin_, number), tap in np.ndenumerate(taps):
        source = frame + TAPS[number][0], bin_ + TAPS[number][1]
        expected[frame, bin_] += tap * spectrum[source] if 0 <= source[0] < 6 and 0 <= source[1] < 5 else 0
    np.testing.assert_allclose(neighbour_sum(np.pad(spectrum, [(2, 2), (1, 1)]), np.moveaxis(taps, -1, 0)), expected)


def test_a_network_that_has_grown_computes_what_it_did():
    small = model_of("masknet")
    large = small.with_settings(channels=16, inner_channels=24, width=24, depth=8, filter_channels=16, gated=True)
    fresh = network.first_weights(Masknet(large.header, large.settings), seed=0)
    large = unhiss.Model(large.header, network.grown(small.tensors, fresh))
    assert signals.snr(*(unhiss.enhance_array(signals.noisy(), 16_000, model=each) for each in (small, large))) > 80


def test_orthogonalising_keeps_directions_and_evens_out_their_sizes():
    matrix = torch.randn(40, 12, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, -1.5, 12)
    u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(u.T @ orthogonalised(matrix[None])[0] @ vh.T, torch.eye(12), atol=0.35, rtol=0)


@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100])
def test_the_bundled_model_cleans_at_every_rate_and_lets_clean_speech_through(rate):
    clean, noisy = signals.speech(rate), signals.noisy(rate)
    scores = unhiss.evaluate_arrays(clean, unhiss.enhance_array(noisy, rate), noisy, rate=rate)
    assert scores.output.si_sdr > scores.input.si_sdr + 5
    assert scores.output.stoi > scores.input.stoi + 0.04
    assert unhiss.evaluate_arrays(clean, unhiss.enhance_array(clean, rate), rate=rate).output.pesq_raw > 4.2


def test_int8_changes_the_result_little_and_its_weights_cannot_saturate():
    rounded = train("masknet", {"int8": True})
    assert (
        30
        < signals.snr(*(unhiss.enhance_array(signals.noisy(), 16_000, model=m) for m in (model_of("masknet"), rounded)))
        < 90
    )
    graph = trace(Masknet(rounded.header, rounded.settings)).holding(rounded.tensors)
    weights = [
        each for each in int8.quantised(graph, rounded.tensors[int8.RANGES]).constants.values() if each.dtype == np.int8
    ]
    assert 0 < 2 * 255 * max(int(np.abs(each).max()) for each in weights) < 2**15


def test_a_gated_network_cleans_in_int8_too():
    exact, rounded = (train("masknet", {"gated": True, "int8": each}) for each in (False, True))
    assert np.abs(exact.tensors["blocks.0.gate.weight"]).max() > 0
    assert 30 < signals.snr(*(unhiss.enhance_array(signals.noisy(), 16_000, model=m) for m in (exact, rounded))) < 90


def test_training_and_cleaning_leave_torchs_random_numbers_alone():
    before = torch.get_rng_state()
    unhiss.enhance_array(signals.noisy(seconds=1), 16_000, model=train("masknet", {"steps": 1}))
    assert torch.equal(torch.get_rng_state(), before)


def test_a_gpu_that_is_found_but_does_not_work_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", Mock(side_effect=RuntimeError("no kernel image is available")))
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", Mock(side_effect=OSError("no libcudnn")))
    monkeypatch.setattr(devices, "gpu_problem", devices.gpu_problem.__wrapped__)
    monkeypatch.setattr(torch_devices, "gpu_problem", torch_devices.gpu_problem.__wrapped__)
    assert (torch_devices.pick_device("auto").type, devices.uses_gpu("auto")) == ("cpu", False)
    with pytest.raises(unhiss.UsageError, match="no kernel image"):
        torch_devices.pick_device("cuda")
    with pytest.raises(unhiss.UsageError, match="no libcudnn"):
        unhiss.enhance_array(signals.noisy(seconds=1), 16_000, device="cuda")


def test_a_spectrum_that_is_predicted_outright_passes_through_a_softplus_and_ignores_the_noisy_frame():
    model = model_of("dnn").with_settings(output="spectrum")
    trained = network_of(model)
    inputs = trained.task.design.inputs(stft(signals.noisy(seconds=0.2), model.header.stft_size)[None])
    batch = {name: torch.tensor(rows)[None] for name, rows in inputs.items()}
    assert torch.equal(*(trained.outputs(batch | {"noisy": gain * batch["noisy"]})["speech"] for gain in (1, 3)))
    x = torch.linspace(-200, 200, 41)
    torch.testing.assert_close(_softplus(x), torch.nn.functional.softplus(x))

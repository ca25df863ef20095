from itertools import pairwise

import numpy as np
import pytest
import scipy.signal
import torch

import unhiss
from tests.support import signals
from tests.support.models import QUICK, model_of, train
from tests.support.processes import wait_for
from tests.support.signals import decibels
from unhiss.audio.blocks import map_on_threads
from unhiss.methods.neural import network, progressive
from unhiss.methods.neural.batcher import Batcher
from unhiss.methods.neural.optimiser import orthogonalised
from unhiss.methods.neural.settings import PlNmfDnnSettings
from unhiss.methods.table import METHODS
from unhiss.stft import stft
from unhiss.training.scenes import Scene


def loaded(name):
    model = model_of(name)
    return METHODS[model.header.method].maths.load(model, "cpu")


def test_the_gradient_at_the_activations_is_the_slides_formula():
    output = loaded("pl-nmf-dnn").outputs[-1]
    generator = torch.Generator().manual_seed(0)
    activations, target = (
        torch.rand(5, 32, generator=generator, requires_grad=True),
        torch.rand(5, 257, generator=generator),
    )
    progressive.rebuilt_error(output.rebuild(activations), target, compression=1).sum().backward()
    b = output.bases.T.numpy()
    expected = [b.T @ (b @ a - y) for a, y in zip(activations.detach().numpy(), target.numpy(), strict=True)]
    np.testing.assert_allclose(activations.grad, expected, atol=1e-4)


@pytest.mark.parametrize(("snr", "expected"), [(-5, [5, 15]), (10, [10, 15]), (30, [30, 30])])
def test_stage_targets_rise_in_snr_and_never_add_noise(snr, expected):
    # Speech and noise in bins of their own, so that a magnitude shows both.
    speech, noise = np.zeros((2, 9, 4), np.complex64)
    speech[:, 0], noise[:, 1] = 1, 10 ** (-snr / 20)
    *stages, clean = progressive.Progressive(PlNmfDnnSettings(hidden_units=4), 4, 8000).targets(Scene(speech, noise))
    assert [-decibels(stage[:, 1]) for stage in stages] == pytest.approx(expected, abs=0.01)
    np.testing.assert_array_equal(clean, np.abs(speech))


@pytest.mark.parametrize("spans", [(), (1, 1, 1), (1, 3, 7), (2, 4)])
def test_neighbours_are_means_of_adjoining_stretches_on_each_side(spans):
    magnitude = np.exp(np.random.default_rng(0).normal(size=(60, 1))).astype(np.float32)
    net = progressive.Progressive(PlNmfDnnSettings(hidden_units=4, context_spans=spans), 1, 8000)
    inputs = net.inputs(magnitude)
    own, *neighbours, mean, _ = inputs[30]
    logs, edges = inputs[:, 0] + inputs[:, -2], np.cumsum([0, *spans])
    stretches = [(logs[30 - far : 30 - near], logs[31 + near : 31 + far]) for near, far in pairwise(edges)]
    assert own + mean == pytest.approx(np.log(inputs[30, -1] + 1e-3) + 1.4, abs=1e-5)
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
    monkeypatch.setattr(torch.nn.functional, "linear", lambda *_: torch.empty(2**60, dtype=torch.uint8))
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
def test_bfloat16_trains_and_changes_the_result_little(name, monkeypatch):
    monkeypatch.setattr(network, "has_bfloat16", lambda _: False)
    exact = unhiss.enhance_array(signals.noisy(seconds=2), 16_000, model=model_of(name))
    monkeypatch.setattr(network, "has_bfloat16", lambda _: True)
    assert 30 < signals.snr(exact, unhiss.enhance_array(signals.noisy(seconds=2), 16_000, model=model_of(name))) < 100
    assert train(model_of(name).header.method, {"steps": 2}).header.validation.output["stoi"] > 0.3


@pytest.mark.parametrize("name", ["general", "pl-nmf-dnn"])
def test_threads_share_batches_and_get_what_each_would_alone(name):
    enhancer, sizes = loaded(name), []
    spectra = [np.abs(stft(signals.noisy(seconds=seconds), 512)) for seconds in (2, 0.01, 1.3, 0.7, 1)]
    alone = list(map(enhancer.gain, spectra))

    def run(inputs):
        wait_for(lambda: sum(sizes) + len(inputs) + len(enhancer.batcher._waiting) == 5)
        sizes.append(len(inputs))
        return enhancer.infer(inputs)

    enhancer.batcher = Batcher(run)
    for expected, found in zip(alone, map_on_threads(enhancer.gain, spectra, 5), strict=True):
        np.testing.assert_allclose(found, expected, atol=0.03 if network.has_bfloat16(enhancer.device) else 1e-4)
    assert len(sizes) <= 2


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_speech_that_fills_the_top_of_the_band_is_cleaned_like_speech_that_does_not(rate):
    def below(hz, samples):
        return np.fft.irfft(np.fft.rfft(samples) * (np.fft.rfftfreq(len(samples), 1 / rate) < hz), len(samples))

    faster = signals.speech(rate * 5 // 2)  # At the rate below, its band reaches 9.6 kHz.
    full = scipy.signal.resample(faster, round(len(faster) / 3))
    results = [below(7_400, unhiss.enhance_array(each, rate)) for each in (full, below(7_800, full))]
    assert signals.snr(*results) > 60


def test_orthogonalising_keeps_directions_and_evens_out_their_sizes():
    matrix = torch.randn(40, 12, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, -1.5, 12)
    u, _, vh = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(u.T @ orthogonalised(matrix) @ vh.T, torch.eye(12), atol=0.35, rtol=0)


@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100])
def test_the_bundled_model_cleans_at_every_rate_and_lets_clean_speech_through(rate):
    clean, noisy = signals.speech(rate), signals.noisy(rate)
    scores = unhiss.evaluate_arrays(clean, unhiss.enhance_array(noisy, rate), noisy, rate=rate)
    assert scores.output.si_sdr > scores.input.si_sdr + 5
    assert scores.output.stoi > scores.input.stoi + 0.04
    assert unhiss.evaluate_arrays(clean, unhiss.enhance_array(clean, rate), rate=rate).output.pesq_raw > 4.2

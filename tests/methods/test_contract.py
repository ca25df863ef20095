"""What every method must do."""

import numpy as np
import pytest

import unhiss
from tests.support import signals
from tests.support.models import TRAINABLE, model_of, train
from tests.support.signals import decibels, snr
from unhiss.methods import devices
from unhiss.methods.catalogue import bundled_headers
from unhiss.methods.table import METHODS
from unhiss.pipeline import runner
from unhiss.training import devices as training_devices

needs_cuda = pytest.mark.skipif(bool(devices.gpu_problem() or training_devices.gpu_problem()), reason="no GPU")


@pytest.fixture(params=sorted({*METHODS, *bundled_headers()}))
def clean_up(request):
    return lambda samples, rate=16_000: unhiss.enhance_array(
        samples, rate, model=model_of(request.param), channel_axis=1
    )


def test_lowers_the_noise_in_a_pause_more_than_the_speech(clean_up):
    noisy = signals.noisy()
    result = clean_up(noisy)
    pause = slice(500, 5_000)
    assert decibels(noisy[pause]) - decibels(result[pause]) > decibels(noisy) - decibels(result) + 1


@pytest.mark.parametrize(
    ("rate", "length"), [(8_000, 1), (16_000, 2), (22_050, 700), (48_000, 9_601), (192_000, 50_000)]
)
def test_keeps_the_length_and_stays_finite(clean_up, rate, length):
    result = clean_up(signals.hiss((length, 2), 0.1), rate)
    assert result.shape == (length, 2)
    assert np.isfinite(result).all()


@pytest.mark.parametrize("samples", [np.ones(9_000), np.eye(1, 9_000, 4_000)[0], np.sin(np.arange(9_000) * np.pi / 8)])
def test_test_tones_come_out_no_louder_than_they_went_in(clean_up, samples):
    result = clean_up(samples)
    assert decibels(result) < decibels(samples) + 1
    assert np.abs(result).max() < 1.5


def test_level_does_not_matter(clean_up):
    noisy = signals.noisy(seconds=4)
    assert snr(clean_up(noisy), 100 * clean_up(noisy / 100)) > 40


def test_digital_silence_stays_silent_and_harms_nothing(clean_up):
    assert not clean_up(np.zeros(5_000)).any()
    noisy, gap = signals.noisy(seconds=4), np.zeros(512 * 4_000, np.float32)
    noisy = noisy[: len(noisy) // 512 * 512]
    result = clean_up(np.r_[noisy, gap, noisy])
    assert not result[len(noisy) : -len(noisy)].any()
    assert snr(clean_up(noisy), result[-len(noisy) :]) > 35


def test_chunks_leave_no_seams(clean_up, monkeypatch, request):
    noisy = signals.noisy(seconds=30) * np.linspace(0.3, 2, 480_000, dtype=np.float32) + signals.hiss(480_000, 0.004)
    whole = clean_up(noisy)
    monkeypatch.setattr(runner, "CHUNK_SECONDS", 9.7)
    # In 8 bits, the smallest difference tips some roundings, all over and not at the seams.
    assert snr(whole, clean_up(noisy)) > (35 if request.node.callspec.id == "fast" else 40)


@pytest.mark.parametrize("method", TRAINABLE)
def test_a_saved_model_gives_the_same_result(method, tmp_path):
    model, noisy = model_of(method), signals.noisy(seconds=1)
    model.save(tmp_path / "model")
    assert unhiss.load_model(tmp_path / "model").header == model.header
    np.testing.assert_array_equal(*(unhiss.enhance_array(noisy, 16_000, model=m) for m in (model, tmp_path / "model")))


@pytest.mark.parametrize("method", ["gmm-nmf", "masknet"])
def test_the_seed_decides_the_model(method):
    def same(first, second):
        return all(np.array_equal(tensor, second.tensors[name]) for name, tensor in first.tensors.items())

    assert same(model_of(method), train(method))
    assert not same(model_of(method), train(method, seed=1))


@needs_cuda
@pytest.mark.parametrize("method", TRAINABLE)
@pytest.mark.parametrize("trained_on", ["cpu", "cuda"])
def test_a_model_from_either_device_runs_on_both(method, trained_on, tmp_path):
    train(method, device=trained_on).save(tmp_path / "model")
    results = [
        unhiss.enhance_array(signals.noisy(), 16_000, model=tmp_path / "model", device=on) for on in ("cpu", "cuda")
    ]
    assert snr(*results) > 30

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pesq import pesq
from pystoi import stoi
from pystoi.utils import remove_silent_frames

from tests.support import signals
from unhiss.audio.stft import istft, stft
from unhiss.training.neural.hearing import Disturbance, EnvelopeMismatch
from unhiss.training.neural.losses import analysed, played, spectral_error, treble_error
from unhiss.training.neural.recogniser import Recogniser

SHAPE = (257, 16_000, 0.016)


def power(signal):
    return torch.tensor(np.abs(stft(signal / signals.speech().std(), 512, "hann")) ** 2)[None]


def degraded(kind, amount):
    clean = signals.speech()
    if kind == "noise":
        return clean + amount * (signals.noisy() - clean)
    spectrum = stft(clean, 512)
    return istft(spectrum * (np.abs(spectrum) > np.quantile(np.abs(spectrum), amount)), len(clean))


DAMAGE = [("noise", 0), ("noise", 0.03), ("noise", 0.1), ("noise", 0.3), ("noise", 1), ("holes", 0.8), ("holes", 0.95)]


@pytest.mark.parametrize(("kind", "amount"), DAMAGE)
def test_the_measures_follow_pesq_and_stoi(kind, amount):
    clean, estimate = signals.speech(), degraded(kind, amount)
    lost = Disturbance(*SHAPE)(power(estimate), power(clean)).item()
    assert 4.644 - lost == pytest.approx(pesq(16_000, clean, estimate, "wb"), abs=0.35)
    clean, estimate = remove_silent_frames(clean, estimate, 40, 410, 205)  # As STOI does first.
    lost = EnvelopeMismatch(*SHAPE)(power(estimate), power(clean)).item()
    truly_lost = 1 - stoi(clean, estimate, 16_000)
    assert 0.8 * truly_lost - 1e-6 <= lost <= 1.3 * truly_lost + 0.015


@pytest.mark.parametrize("measure", [Disturbance, EnvelopeMismatch])
def test_the_measures_are_zero_for_clean_speech_and_rise_with_the_noise(measure):
    estimates = [power(degraded("noise", amount)) for amount in (0, 0.01, 0.03, 0.1, 0.3, 1)]
    lost = np.array([measure(*SHAPE)(each, estimates[0]).item() for each in estimates])
    assert abs(lost[0]) < 0.01 * lost[-1]
    assert (np.diff(lost) > 0).all()


def test_turning_the_output_down_gains_nothing():
    measure, estimate, clean = Disturbance(*SHAPE), power(signals.noisy()), power(signals.speech())
    assert measure(estimate / 10, clean).item() == pytest.approx(measure(estimate, clean).item(), abs=1e-3)


@pytest.mark.parametrize("measure", [Disturbance, EnvelopeMismatch])
@given(heard=st.sampled_from([0, 1e-20, 1, 1e6]), meant=st.sampled_from([0, 1e-20, 1]), frames=st.integers(2, 60))
def test_silence_and_short_examples_have_finite_gradients(measure, heard, meant, frames):
    estimate = (heard * power(signals.noisy())[:, 40 : 40 + frames]).requires_grad_()
    measure(*SHAPE)(estimate, meant * power(signals.speech())[:, 40 : 40 + frames]).sum().backward()
    assert estimate.grad.isfinite().all()


@given(window=st.sampled_from(["sqrt-hann", "hann"]), size=st.sampled_from([128, 512]), seed=st.integers(0, 99))
def test_the_played_sound_is_the_one_that_enhancing_writes(window, size, seed):
    spectrum = stft(signals.hiss(8 * size, 1, seed), size, window)
    spectrum *= np.random.default_rng(seed).random(spectrum.shape, np.float32)
    expected = istft(spectrum, 8 * size, window)
    np.testing.assert_allclose(played(torch.tensor(spectrum)[None], window)[0], expected, atol=1e-5)


def test_the_spectral_error_counts_phase_and_weighs_lost_speech_above_noise_that_is_left():
    clean = analysed(torch.tensor(signals.speech() / signals.speech().std())[None], 512)
    same, turned, lost, left = (
        spectral_error(factor * clean, clean).item() for factor in (1, -1, 0.8 ** (1 / 0.3), 1.2 ** (1 / 0.3))
    )
    assert same < 1e-6 < left
    assert lost == pytest.approx(1.6 * left, rel=0.02)
    assert turned == pytest.approx(1.2 / 0.2**2 * left, rel=0.02)


def test_in_the_treble_hiss_counts_for_more_than_dullness_and_nothing_counts_where_it_cannot_be_heard():
    clean = torch.full((1, 10, 16), 1e-4)
    same, dull, hissing = (treble_error(factor * clean, clean).item() for factor in (1, 0.1, 10))
    assert (dull, hissing) == pytest.approx((10, 10 * 5**0.5), rel=0.02)
    assert treble_error(1e-5 * clean, 0 * clean).item() == pytest.approx(same, rel=0.02)


@pytest.mark.slow
def test_the_recognisers_loss_grows_with_the_noise_and_its_slope_leads_back():
    speech, recogniser = signals.speech(seconds=2), Recogniser()
    clean, hiss = torch.tensor(speech / speech.std())[None], torch.tensor(signals.hiss(len(speech), 1))
    levels = torch.tensor([0, 0.01, 0.1, 1], requires_grad=True)
    errors = torch.stack([recogniser(clean + level * hiss, clean) for level in levels])
    errors.sum().backward()
    assert errors[0] < 1e-5
    assert (errors.diff() > 0).all()
    assert (levels.grad[1:] > 0).all()

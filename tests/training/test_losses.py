import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pesq import pesq
from pystoi import stoi

from tests.support import signals
from unhiss.methods.neural.hearing import Disturbance, EnvelopeMismatch
from unhiss.methods.neural.losses import played_power
from unhiss.stft import istft, stft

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
    lost = EnvelopeMismatch(*SHAPE)(power(estimate), power(clean)).item()
    assert 1 - lost == pytest.approx(stoi(clean, estimate, 16_000), abs=0.05)  # STOI cuts the pauses out.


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
def test_the_played_power_is_that_of_the_sound_that_enhancing_writes(window, size, seed):
    spectrum = stft(signals.hiss(8 * size, 1, seed), size, window)
    spectrum *= np.random.default_rng(seed).random(spectrum.shape, np.float32)
    expected = np.abs(stft(istft(spectrum, 8 * size, window), size, "hann")[1:-1]) ** 2
    np.testing.assert_allclose(played_power(torch.tensor(spectrum)[None], window)[0], expected, atol=1e-6)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import signals
from tests.support.signals import snr
from unhiss.pipeline import runner
from unhiss.pipeline.stages.dehum import Dehum


def dehum(samples, rate):
    block = samples.reshape(len(samples), -1)
    result = runner.Runner([Dehum(rate)], rate, block.shape[1]).run([block])
    return np.concatenate(list(result)).reshape(samples.shape)


def lines(length, rate, hz, numbers, drift_hz=0.05, seed=0):
    rng = np.random.default_rng(seed)
    phase = 2 * np.pi * np.cumsum(hz + drift_hz * np.sin(np.arange(length) / rate / 2)) / rate
    total = sum(np.sin(number * phase + rng.uniform(0, 6)) / number**0.7 for number in numbers)
    return (0.25 * signals.speech().std() * total / total.std()).astype(np.float32)


@given(
    rate=st.sampled_from([8_000, 22_050, 48_000]),
    hz=st.sampled_from([49.6, 50, 60, 60.3]),
    numbers=st.sampled_from([[1], range(1, 7), range(1, 31), range(1, 30, 2), range(2, 20, 2)]),
    seed=st.integers(0, 99),
)
def test_hum_and_buzz_are_taken_out_from_under_speech(rate, hz, numbers, seed):
    clean = signals.speech(rate) + signals.hiss(len(signals.speech(rate)), 1e-4)
    noisy = clean + lines(len(clean), rate, hz, numbers, seed=seed)
    assert snr(clean, dehum(noisy, rate)) > snr(clean, noisy) + 12


def test_speech_with_no_hum_passes_bit_for_bit_beside_a_channel_that_has_some():
    clean = signals.speech() + signals.hiss(len(signals.speech()))
    both = np.c_[clean, clean + lines(len(clean), 16_000, 50, [1, 2, 3])]
    result = dehum(both, 16_000)
    np.testing.assert_array_equal(result[:, 0], clean)
    assert snr(clean, result[:, 1]) > 22


@pytest.mark.parametrize("hz", [100, 120, 150, 180, 200, 220, 300])
@pytest.mark.parametrize("pause_seconds", [0, 1])
def test_a_held_voice_stays_even_at_a_multiple_of_the_mains(hz, pause_seconds):
    voice = np.pad(lines(48_000, 16_000, hz, range(1, 15), drift_hz=0), pause_seconds * 16_000)
    voice += signals.hiss(len(voice), 0.0005)
    assert snr(voice, dehum(voice, 16_000)) > 20


def test_chunks_and_digital_silence_leave_no_trace(monkeypatch):
    clean = signals.speech(8_000, 40) + signals.hiss(320_000, 1e-3)
    noisy = clean + lines(len(clean), 8_000, 60, range(1, 20))
    noisy[200_000:204_000] = clean[200_000:204_000] = 0
    whole = dehum(noisy, 8_000)
    assert not whole[200_000:204_000].any()
    assert snr(clean[196_000:208_000], whole[196_000:208_000]) > snr(clean, noisy) + 10
    monkeypatch.setattr(runner, "CHUNK_SECONDS", 9.7)
    assert snr(whole, dehum(noisy, 8_000)) > 40

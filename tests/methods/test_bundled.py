"""The models that come with unhiss. After new weights, `python -m tests.methods.test_bundled` rewrites the outputs."""

import numpy as np
import pytest

import unhiss
from tests.support import signals
from tests.support.signals import ROOT, decibels, snr
from unhiss.audio.stft import stft
from unhiss.methods.catalogue import bundled_headers
from unhiss.training.scenes.voices import held_vowel, whispered

GOLDEN = ROOT / "tests/stored/golden"
RATE = 48_000
networks = pytest.mark.parametrize("model", ["general", "fast"])


def golden_output(model):
    noisy = signals.noisy(RATE, 1.5) + signals.hiss(72_000, 0.005)
    return unhiss.enhance_array(noisy, RATE, model=model, device="cpu")


@pytest.mark.parametrize("model", bundled_headers())
def test_the_output_is_the_stored_one(model):
    # In 8 bits, a processor's last digits can tip a rounding.
    least = 35 if bundled_headers()[model].settings.get("int8") else 55
    assert snr(unhiss.read_audio(GOLDEN / f"{model}.flac")[0][:, 0], golden_output(model)) > least


@networks
@pytest.mark.parametrize("seed", range(6))
def test_a_held_vowel_keeps_its_level(model, seed):
    vowel = 0.05 * np.pad(held_vowel(3 * RATE, RATE, np.random.default_rng([99, seed])), RATE)
    result = unhiss.enhance_array(vowel + signals.hiss(len(vowel), 0.002), RATE, model=model)
    assert decibels(result) == pytest.approx(decibels(vowel), abs=1.5)
    assert decibels(result[: RATE // 2]) < decibels(0.002) - 15


@networks
def test_a_whisper_keeps_its_level(model):
    whisper = whispered(signals.speech(), 16_000, np.random.default_rng(0))
    whisper *= 0.02 / whisper.std()
    result = unhiss.enhance_array(whisper + signals.hiss(len(whisper), 0.001), 16_000, model=model)
    assert decibels(result) == pytest.approx(decibels(whisper), abs=1.5)


@networks
def test_hiss_above_8_khz_falls_during_words_too(model):
    clean = signals.speech(RATE)
    noisy = clean + signals.hiss(len(clean), 0.1 * clean.std())
    voice, before, after = (abs(stft(x, 1536)) for x in (clean, noisy, unhiss.enhance_array(noisy, RATE, model=model)))
    vowels = voice[:, :64].sum(axis=1) > voice[:, :64].sum(axis=1).mean()
    assert decibels(after[vowels, 270:]) < decibels(before[vowels, 270:]) - 8


@networks
def test_a_rooms_tail_goes_and_the_words_stay(model):
    clean, response = signals.speech(), signals.hiss(9_600, 1) * np.exp(-np.arange(9_600) / 1_400)
    response[:400] = 0
    far = clean + np.convolve(clean, response / np.linalg.norm(response))[: len(clean)]
    scores = unhiss.evaluate_arrays(clean, unhiss.enhance_array(far, 16_000, model=model), far, rate=16_000)
    assert scores.output.si_sdr > scores.input.si_sdr + 2
    assert scores.output.stoi > scores.input.stoi + 0.03


@networks
def test_a_room_can_be_left_while_the_noise_goes(model):
    response = np.r_[1, signals.hiss(6_000, 0.025) * np.exp(-np.arange(6_000) / 1_400)]
    far = np.r_[np.zeros(16_000), np.convolve(signals.speech(seconds=4), response)]
    noisy = far + signals.hiss(len(far), 0.003)
    dry, left = (
        unhiss.enhance_array(noisy, 16_000, model=model, options=unhiss.EnhanceOptions(leave=each))
        for each in (None, "room")
    )
    assert snr(far, left) > snr(far, dry) + 4
    assert decibels(left[:12_000]) < decibels(noisy[:12_000]) - 15


if __name__ == "__main__":
    for name in bundled_headers():
        signals.write(GOLDEN / f"{name}.flac", golden_output(name), RATE)

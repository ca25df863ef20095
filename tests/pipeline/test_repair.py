"""Clipping, clicks and dropouts are repaired, and nothing else is touched."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unhiss
from tests.support import signals, sounds
from tests.support.signals import decibels, snr
from unhiss.audio.filling import filled
from unhiss.pipeline.runner import Runner
from unhiss.pipeline.stages.repair import Declick, Declip

RATE = 16_000


def repaired(samples, rate=RATE):
    runner = Runner([Declip(rate), Declick(rate)], rate, 1)
    return np.concatenate(list(runner.run([samples[:, None]])))[:, 0], runner.events.timed()


@given(seed=st.integers(0, 99), length=st.integers(1, 30), position=st.integers(0, 999))
@settings(max_examples=10)
def test_a_gap_in_a_chord_is_filled_with_the_chord(seed, length, position):
    rng = np.random.default_rng(seed)
    chord, lost = sounds.sines(RATE, 0.3, *rng.uniform(100, 3_000, 4)), np.zeros(4_800, bool)
    lost[rng.integers(1_000, 3_000) :][:length] = True
    mended = filled(chord * ~lost, lost, RATE, position)
    assert np.abs(mended - chord).max() < 0.002
    np.testing.assert_array_equal(mended[~lost], chord[~lost])


@pytest.mark.parametrize("afterwards", ["nothing", "lowered", "one side", "offset", "mp3"])
def test_clipping_is_repaired(tmp_path, afterwards):
    clean = signals.speech(RATE, 3) * (0.01 if afterwards == "lowered" else 1)
    damaged, offset = sounds.clipped(clean), np.float32(0.3 * (afterwards == "offset"))
    if afterwards == "one side":
        damaged = np.minimum(clean, damaged.max())
    if afterwards == "mp3":
        signals.ffmpeg("-i", signals.write(tmp_path / "a.wav", damaged), "-b:a", "64k", "-f", "mp3", tmp_path / "a")
        damaged = unhiss.read_audio(tmp_path / "a")[0][:, 0]
    result, events = repaired(damaged + offset)
    assert snr(clean, result - offset) > snr(clean, damaged) + 2
    assert {each.kind for each in events} == {"clipping"}


@pytest.mark.parametrize("rate", [8_000, 44_100])
def test_clicks_are_repaired_and_counted(rate):
    clean = signals.speech(rate, 3) + signals.hiss(3 * rate, 1e-4)
    damaged = sounds.with_clicks(clean, rate)
    result, events = repaired(damaged, rate)
    assert snr(clean, result) > snr(clean, damaged) + 5
    assert 12 <= sum(each.count for each in events) <= 40


def test_a_dropout_is_filled():
    clean = signals.speech(RATE, 3)
    damaged, start = clean.copy(), int(np.convolve(clean**2, np.ones(800), "same").argmax())
    damaged[start : start + 64] = 0
    result, (event,) = repaired(damaged)
    assert snr(clean, result) > snr(clean, damaged) + 8
    assert (event.kind, event.start) == ("clicks", pytest.approx(start / RATE, abs=0.002))


def undamaged():
    yield from (signals.speech(RATE, None, f"speech/{each.name}") for each in (signals.EXAMPLES / "speech").iterdir())
    speech = signals.speech(RATE, 4)
    yield from (signals.noisy(), sounds.tune(RATE, 4), sounds.sines(RATE, 3, 220, level=0.99), signals.hiss(RATE))
    yield np.round(speech * 128) / 128
    yield np.r_[speech[9_000:20_000], np.zeros(500, np.float32), speech[30_000:]]


def test_undamaged_audio_passes_bit_for_bit():
    for samples in undamaged():
        result, events = repaired(samples)
        assert not events
        np.testing.assert_array_equal(result, samples)


def test_repaired_peaks_are_limited_and_output_and_noise_still_add_up(tmp_path):
    loud = sounds.clipped(signals.speech(RATE, 3))
    source = signals.write(tmp_path / "a.wav", loud / np.abs(loud).max(), RATE, "PCM_16")
    result = unhiss.enhance(source, tmp_path / "b.wav", model="wiener", noise_output=tmp_path / "noise.wav")
    given, output, noise = (unhiss.read_audio(each)[0][:, 0] for each in (source, result.output, result.noise_output))
    assert not result.notes
    assert np.count_nonzero(np.abs(output) > 0.98) < np.count_nonzero(np.abs(given) > 0.98) / 20
    np.testing.assert_allclose(output + noise, given, atol=2**-14)


@pytest.mark.parametrize("name", ["clipping", "clicks", "hum"])
def test_what_is_to_be_left_is_left(tmp_path, name):
    clean = signals.speech(RATE, 4)
    hum = sounds.sines(RATE, 4, 50, 100, 150, level=0.02)
    damaged = {"clipping": sounds.clipped(clean), "clicks": sounds.with_clicks(clean, RATE), "hum": clean + hum}[name]
    source, distances = signals.write(tmp_path / "a.wav", damaged, RATE, "FLOAT"), []
    for leave in (None, [name]):
        options = unhiss.EnhanceOptions(leave=leave, max_attenuation=None if name == "hum" else 3)
        result = unhiss.enhance(source, tmp_path / "b.wav", model="fast", options=options, overwrite=True)
        assert (name in {each.kind for each in result.events}) == (leave is None)
        distances.append(decibels(unhiss.read_audio(result.output)[0][:, 0] - damaged))
    assert distances[1] < distances[0] - 4

"""What is not noise comes through."""

import subprocess

import numpy as np
import pytest

import unhiss
from tests.support import signals, sounds
from tests.support.processes import program
from tests.support.signals import decibels, snr
from unhiss.pipeline.runner import Runner
from unhiss.pipeline.stages.keep import FindKeepers

RATE = 16_000


def cleaned(tmp_path, samples, rate=RATE, **options):
    source = signals.write(tmp_path / "in.wav", samples, rate, "FLOAT")
    options = unhiss.EnhanceOptions(**options)
    result = unhiss.enhance(source, tmp_path / "out.wav", model="fast", options=options, overwrite=True)
    return unhiss.read_audio(result.output)[0].squeeze(), result.events


def found(samples, rate=RATE):
    runner = Runner([FindKeepers(rate, "auto")], rate, 1)
    list(runner.run([samples[:, None]]))
    return runner.events.timed()


@pytest.mark.parametrize("rate", [8_000, 44_100])
def test_an_intro_comes_through_exactly_and_the_pause_after_it_is_cleaned(tmp_path, rate):
    programme, (intro, pause, talk) = sounds.laid_out(rate, sounds.tune(rate, 6), 1.5, signals.speech(rate, 3))
    noisy = programme + signals.hiss(len(programme), 0.002)
    result, (event,) = cleaned(tmp_path, noisy, rate)
    np.testing.assert_array_equal(result[: intro.stop - rate // 20], noisy[: intro.stop - rate // 20])
    assert decibels(result[pause]) < decibels(noisy[pause]) - 15
    assert snr(programme[talk], result[talk]) > 18
    assert (event.kind, event.start, event.end) == ("music", 0, pytest.approx(6, abs=0.05))

    result, events = cleaned(tmp_path, noisy, rate, keep="speech")
    assert decibels(result[intro]) < decibels(noisy[intro]) - 10
    assert not events


def test_a_bed_does_not_come_back_in_the_pauses():
    talk, _ = sounds.laid_out(RATE, signals.speech(RATE, 4), 1.5, signals.speech(RATE, 4, "speech/john-1.flac"))
    assert not found(talk + sounds.tune(RATE, 9.5) / 8)


def test_hold_music_on_one_channel_leaves_the_other_cleaned(tmp_path):
    call = np.stack([sounds.tune(RATE, 6), signals.noisy(RATE, 6)], axis=1)
    result, _ = cleaned(tmp_path, call)
    np.testing.assert_array_equal(result[:, 0], call[:, 0])
    assert snr(signals.speech(RATE, 6), result[:, 1]) > snr(signals.speech(RATE, 6), call[:, 1]) + 3


@pytest.mark.parametrize("snr_db", [5, 20])
def test_key_tones_in_a_noisy_call_can_be_read(tmp_path, snr_db):
    keys = [part for hz in sounds.KEYS.values() for part in (sounds.sines(8_000, 0.08, *hz), 0.08)]
    call, _ = sounds.laid_out(8_000, signals.speech(8_000, 2), 0.3, *keys, signals.speech(8_000, 2))
    fan = signals.speech(8_000, len(call) / 8_000, "noise/fan.flac")
    noise = fan / fan.std() + signals.hiss(len(call), 1)
    _, events = cleaned(tmp_path, call + noise * 0.05 / noise.std() * 10 ** (-snr_db / 20), 8_000)
    raw = signals.ffmpeg("-i", tmp_path / "out.wav", "-ar", 22_050, "-f", "s16le", "-")
    read = subprocess.run(
        [program("multimon-ng"), "-q", "-a", "DTMF", "-t", "raw", "-"], input=raw, capture_output=True
    )
    assert read.stdout.decode().replace("DTMF: ", "").split() == list(sounds.KEYS)
    assert [each.start for each in events if each.kind == "tone"] == pytest.approx(2.3 + 0.16 * np.arange(12), abs=0.03)


@pytest.mark.parametrize(
    ("hz", "seconds"),
    [
        ((1_000,), 0.4),
        ((1_400,), 0.15),
        ((425,), 1),
        ((440, 480), 2),
        ((400, 450), 0.4),
        ((480, 620), 0.5),
        ((350, 440), 1.5),
    ],
)
def test_beeps_and_ring_back_keep_their_level(tmp_path, hz, seconds):
    call, (*_, tone, pause, _) = sounds.laid_out(
        8_000, signals.speech(8_000, 1.5), 0.4, sounds.sines(8_000, seconds, *hz), 1, signals.speech(8_000, 1)
    )
    noisy = call + signals.hiss(len(call), 0.008)
    result, _ = cleaned(tmp_path, noisy, 8_000)
    assert snr(call[tone], result[tone]) > 12
    assert decibels(result[pause][800:]) < decibels(noisy[pause]) - 15


def test_speech_fans_hum_and_whines_are_not_kept():
    fan, talk = signals.speech(RATE, 8, "noise/fan.flac"), signals.noisy(RATE, 8)
    hum, whine = sounds.sines(RATE, 8, 100, 200, 300, 500, level=0.02), sounds.sines(RATE, 8, 2_300, level=0.03)
    for samples in (fan, talk, hum + fan / 10, talk + whine, signals.speech(RATE, 6, "speech/ljspeech-1.flac")):
        assert not found(samples)

from unittest.mock import Mock

import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from tests.support import signals
from tests.support.processes import missing
from unhiss.audio.stft import istft, stft
from unhiss.base.errors import UsageError
from unhiss.methods.neural.settings import MasknetSettings
from unhiss.training.mixing import fixed_mixtures
from unhiss.training.scenes import amr, codecs, maker, synthesis
from unhiss.training.scenes.codecs import coded
from unhiss.training.scenes.drying import dried
from unhiss.training.scenes.maker import SceneMaker
from unhiss.training.scenes.rooms import in_a_room
from unhiss.training.scenes.voices import held_vowel, whispered


@pytest.mark.parametrize(("noise_rate", "least", "most"), [(8_000, 0.8, 0.98), (16_000, 0, 0)])
def test_speech_is_mostly_cut_to_the_band_of_the_noise(material_with, noise_rate, least, most):
    material = material_with([signals.hiss(4 * noise_rate)], noise_rate)
    scenes, rng = SceneMaker(material, MasknetSettings(variety=0), 512), np.random.default_rng(0)
    assert least <= np.mean([not scenes.make(rng).speech[:, 128:].any() for _ in range(60)]) <= most


def test_validation_draws_on_the_whole_noise_corpus_and_not_on_its_first_files(material_with):
    tones = [np.sin(2 * np.pi * 100 * number * np.arange(16_000) / 16_000) for number in range(1, 41)]
    pairs = fixed_mixtures(material_with(tones, 16_000), 4, 1, [5])
    assert [np.abs(np.fft.rfft(noisy - clean)).argmax() for clean, noisy in pairs] == [100, 1100, 2100, 3100]


def test_telephone_scenes_leak_into_the_empty_band_as_a_real_call_does(material_with):
    material = material_with([signals.hiss(64_000)], 16_000)
    scenes, rng = SceneMaker(material, MasknetSettings(variety=1, crop_seconds=1), 512), np.random.default_rng(0)
    calls = [
        each.speech + each.noise for each in (scenes.make(rng) for _ in range(160)) if not each.noise[:, 129:].any()
    ]
    assert len(calls) >= 5
    for call in calls:  # Only the frames of real samples come back unchanged from samples.
        frames = call[:, :129]
        again = stft(istft(frames, 128 * (len(frames) - 1)), 256)
        assert np.abs(again - frames)[2:-2, :12].sum() <= 0.002 * np.abs(frames)[2:-2, :12].sum()


@pytest.mark.parametrize("name", ["coloured", "hiss", "rumble", "hum", "impacts", "music", "chirps"])
@given(rate=st.sampled_from([8_000, 16_000, 48_000]), seed=st.integers(0, 10_000))
def test_generated_noises_are_finite_sound_of_the_length_asked_for(name, rate, seed):
    noise = getattr(synthesis, name)(rate // 2, rate, np.random.default_rng(seed))
    assert (noise.shape, noise.dtype) == ((rate // 2,), np.float32)
    assert 0 < noise.std() < np.inf


@pytest.mark.parametrize("measured", [False, True])
def test_the_target_in_a_room_keeps_the_direct_sound_and_loses_the_tail(material_with, measured):
    response = signals.hiss(16_000, 1) * np.exp(-np.arange(16_000, dtype=np.float32) / 2_000)
    rooms = material_with([response], 16_000).noise if measured else None
    click, rng = np.eye(1, 32_000, dtype=np.float32)[0], np.random.default_rng(0)
    for _ in range(10):
        heard, wanted = in_a_room(click, 16_000, rooms, rng)
        assert (heard[0], wanted[0]) == pytest.approx((1, 1), abs=1e-4)
        assert signals.decibels(wanted[1_600:]) < signals.decibels(heard[1_600:]) - 40


@given(
    rate=st.sampled_from([8_000, 16_000, 44_100]),
    top_hz=st.sampled_from([3_400, 7_000, 20_000]),
    seed=st.integers(0, 99),
)
def test_a_codec_changes_the_sound_but_not_its_time_or_level(rate, top_hz, seed):
    speech = signals.speech(rate, 2)
    result = coded(speech, rate, top_hz, np.random.default_rng(seed))
    assert abs(scipy.signal.correlate(result, speech).argmax() - (len(speech) - 1)) < rate / 2_000
    assert signals.decibels(result) == pytest.approx(signals.decibels(speech), abs=3)
    assert signals.snr(speech, result) < 50


@pytest.fixture
def opencore():
    try:
        amr.library()
    except UsageError as error:
        missing(str(error))


@pytest.mark.parametrize("mode", range(amr.MODES))
def test_amr_keeps_time_and_level_in_every_mode(opencore, mode):
    speech = signals.speech(8_000, 1.003)
    result = amr.through_amr(speech, mode)
    assert result.shape == speech.shape
    assert abs(scipy.signal.correlate(result, speech).argmax() - (len(speech) - 1)) <= 2
    assert signals.decibels(result) == pytest.approx(signals.decibels(speech), abs=2)
    assert 1 < signals.snr(speech, result) < 20


@pytest.mark.parametrize("wanted", [False, True])
def test_amr_carries_calls_only_where_it_is_asked_for(opencore, material_with, monkeypatch, wanted):
    monkeypatch.setattr(codecs, "through_amr", encoder := Mock(wraps=amr.through_amr))
    monkeypatch.setattr(maker, "_BAND_LIMIT_SHARE", 1)
    material, rng = material_with([signals.hiss(32_000)], 16_000, 16_000, 16_000), np.random.default_rng(0)
    scenes = SceneMaker(material, MasknetSettings(variety=1, crop_seconds=0.5, amr=wanted), 512)
    assert all(np.isfinite(scenes.make(rng).speech).all() for _ in range(50))
    assert encoder.called == wanted


def test_without_its_library_amr_is_refused_at_once(material_with, monkeypatch):
    monkeypatch.setattr(amr, "_LIBRARY", "libmissing.so")
    monkeypatch.setattr(amr, "library", amr.library.__wrapped__)
    with pytest.raises(UsageError, match="libopencore-amrnb0"):
        SceneMaker(material_with([signals.hiss(32_000)], 16_000, 16_000, 16_000), MasknetSettings(amr=True), 512)


@pytest.mark.parametrize(("speech_rate", "has_top"), [(16_000, False), (48_000, True)])
def test_noise_has_a_top_band_only_where_the_speech_could(material_with, speech_rate, has_top):
    material = material_with([signals.hiss(96_000)], 48_000, 48_000, speech_rate)
    scenes, rng = SceneMaker(material, MasknetSettings(variety=0.5, crop_seconds=0.5), 1536), np.random.default_rng(0)
    made = [scenes.make(rng) for _ in range(30)]
    assert all(np.isfinite(each.speech + each.noise).all() and each.noise.shape[1] == 769 for each in made)
    assert any(each.noise[:, 300:].any() for each in made) == has_top


def test_a_whisper_has_the_voices_rhythm_and_none_of_its_pitch():
    speech = signals.speech()
    whisper = whispered(speech, 16_000, np.random.default_rng(0))
    frames = [each[: len(each) // 800 * 800].reshape(-1, 800) for each in (speech, whisper)]
    assert np.corrcoef([np.log(each.std(axis=1) / each.std() + 0.01) for each in frames])[0, 1] > 0.8
    loudest = (each[frames[0].std(axis=1).argmax()] for each in frames)
    voiced, unvoiced = (np.correlate(each, each, "full")[799 + 50 :].max() / (each @ each) for each in loudest)
    assert unvoiced < 0.7 * voiced


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_drying_takes_a_faint_hiss_out_of_the_pauses_and_leaves_the_words(rate):
    speech = np.pad(signals.speech(rate, 2.4), (rate * 6 // 10, 0))
    hissing = speech + signals.hiss(len(speech), speech.std() / 60)
    result, pause = dried(hissing, rate), slice(rate // 2)
    assert signals.decibels(result[pause]) < signals.decibels(hissing[pause]) - 9
    assert signals.snr(speech, result) > 25


@given(length=st.integers(2_000, 24_000), seed=st.integers(0, 10_000))
def test_drying_does_not_take_a_note_with_no_pause_for_a_floor(length, seed):
    note = held_vowel(length, 8_000, np.random.default_rng(seed))
    assert signals.snr(note, dried(note, 8_000)) > 25


def test_drying_leaves_silence_silent():
    assert not dried(np.zeros(100, np.float32), 16_000).any()

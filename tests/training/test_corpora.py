"""What training makes of the audio that it is given."""

import os
import tempfile

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate

import unhiss
from benchmarks.recordings import motors
from tests.support import signals
from tests.support.models import model_of, train
from tests.support.signals import EXAMPLES, snr, write
from unhiss.audio.stft import istft
from unhiss.methods.neural.settings import MasknetSettings
from unhiss.training.corpus import Corpus
from unhiss.training.listening import silero, surveyed
from unhiss.training.pairs import paired_material, split_pairs
from unhiss.training.scenes.examples import scene_source
from unhiss.training.screening import doubts_about_speech, without_speech

DETECTORS = pytest.mark.parametrize("detector", [silero, surveyed])
FAN = signals.speech(name="noise/fan.flac")


@pytest.fixture(scope="module")
def corpus_of():
    def corpus(sounds, rate=16_000, corpus_rate=16_000):
        empty = Corpus(store, corpus_rate, [])
        return empty.subset(each for name, sound in sounds.items() for each in empty.add(name, sound, rate))

    with tempfile.TemporaryFile() as store:
        yield corpus


def tick():
    pass


@given(rate=st.sampled_from([16_000, 22_050, 44_100]), start=st.integers(0, 20_000), length=st.integers(500, 30_000))
def test_a_narrow_file_is_stored_at_its_own_rate_and_any_stretch_reads_as_if_resampled(corpus_of, rate, start, length):
    sound, before = signals.noisy(rate, 0.5), corpus_of({}).store.seek(0, os.SEEK_END)
    corpus = corpus_of({"a": sound}, rate, 48_000)
    assert corpus.store.seek(0, os.SEEK_END) - before == 4 * len(sound)
    (whole,) = corpus.recordings
    found = corpus.read(whole.part(start // 2, whole.length), start - start // 2, length) * whole.rms
    assert snr(soxr.resample(sound, rate, 48_000)[start : start + length], found) > 60


@DETECTORS
def test_speech_is_left_out_of_the_noise_and_named(corpus_of, detector):
    talk = np.pad(signals.speech(seconds=4), (64_000, len(FAN) - 128_000))
    noise = corpus_of({"quiet.wav": FAN, "talk.wav": FAN + talk * (FAN.std() / signals.speech().std())})
    left, (note,) = without_speech(noise, detector, tick)
    assert "has speech in it" in note and note.endswith("(talk.wav)")
    whole, *parts = left.recordings
    assert whole == noise.recordings[0] and sum(each.length for each in parts) > len(FAN) - 6 * 16_000
    assert sum(np.square(talk[each.offset :][: each.length]).sum() for each in parts) < 0.01 * np.square(talk).sum()


def test_a_noise_that_is_like_a_voice_is_kept(corpus_of):
    noise = corpus_of({"motors": motors(160_000, np.random.default_rng(0))})
    assert without_speech(noise, silero, tick)[0].seconds > 9


def test_speech_given_as_noise_is_refused_unless_it_is_meant(tmp_path):
    talk = write(tmp_path / "talk.wav", signals.speech()[56_000:112_000])
    with pytest.raises(unhiss.InputError, match=r"speech in it throughout \(talk.wav\).* noise_as_is"):
        train("nmf", noise=talk)
    assert train("nmf", speech=(), noise=talk, noise_as_is=True, start_from=model_of("nmf")).tensors


@DETECTORS
@pytest.mark.parametrize(
    ("sound", "doubt"), [(signals.speech(), None), (signals.noisy(), "is noisy"), (FAN, "little speech was found")]
)
def test_doubtful_speech_gets_a_warning(corpus_of, detector, sound, doubt):
    warnings = doubts_about_speech(corpus_of({"a.wav": sound}), detector, tick)
    assert [doubt in each for each in warnings] == [True] * bool(doubt)


def test_an_unusable_corpus_is_refused_before_the_others_are_read(tmp_path):
    with pytest.raises(unhiss.InputError, match="the noise corpus holds no usable audio"):
        train("nmf", noise=write(tmp_path / "a.wav", np.zeros(9_000)), report=(reports := []).append)
    assert [each.stage for each in reports] == ["reading speech file 1", "reading noise file 1"]


def test_pairs_are_matched_by_name_aligned_and_learnt_from_as_they_are(corpus_of):
    clean, noisy = signals.speech(), signals.noisy()
    others = {"same.wav": clean, "short.wav": noisy[:30_000], "other.wav": FAN[: len(clean)]}
    material = paired_material(
        corpus_of({f"clean_set/{name}": clean for name in ("a.flac", "lonely.wav", *others)}),
        corpus_of({f"noisy_set/{name}": each for name, each in (others | {"a.wav": np.pad(noisy, (80, 0))}).items()}),
        tick,
    )
    (note,) = material.noise.notes
    causes = ("lonely: no noisy files", "same: the two are the same", "short: the two differ", "other: the noisy file")
    assert all(cause in note for cause in causes)

    settings = MasknetSettings(variety=0, crop_seconds=0.5)
    for side in split_pairs(material):
        scene = scene_source(side, settings, 512)(np.random.default_rng(0))
        speech, mixture = (
            istft(each, 8_000) * material.speech.recordings[0].rms
            for each in (scene.speech, scene.speech + scene.noise)
        )
        start = int(correlate(clean, speech, "valid").argmax())
        assert snr(clean[start:][:8_000], speech) > 80 and snr(noisy[start:][:8_000], mixture) > 80


@pytest.mark.parametrize("method", [pytest.param("dnn", marks=pytest.mark.slow), "nmf"])
def test_a_model_that_learns_from_pairs_cleans_such_recordings(method, tmp_path):
    for number, path in enumerate(sorted((EXAMPLES / "speech").iterdir())):
        clean = signals.speech(name=path)[:32_000]
        write(tmp_path / "clean" / path.name, clean)
        write(tmp_path / "noisy" / path.name, clean + FAN[16_000 * number :][:32_000] * (0.6 * clean.std() / FAN.std()))
    model = train(method, speech=(), noise=(), clean=tmp_path / "clean", noisy=tmp_path / "noisy")
    assert model.header.validation.input["si_sdr"] == pytest.approx(4.4, abs=1) and model.header.validation.better
    result = unhiss.enhance_array(signals.noisy(), 16_000, model=model, options=unhiss.MODEL_ALONE)
    assert snr(signals.speech(), result) > snr(signals.speech(), signals.noisy()) + 1


@pytest.mark.parametrize(
    ("method", "corpora", "cause"),
    [
        ("masknet", "", "give recordings, or speech and noise, or pairs"),
        ("masknet", "recordings noise", "recordings cannot be combined with noise"),
        ("nmf", "recordings", "only masknet learns from recordings"),
        ("dnn", "clean", "pairs need both"),
        ("dnn", "clean noisy noise", "pairs need both"),
    ],
)
def test_corpora_that_do_not_go_together_are_refused(method, corpora, cause):
    with pytest.raises(unhiss.UsageError, match=cause):
        unhiss.train(method, **dict.fromkeys(corpora.split(), EXAMPLES))

"""Learning from noisy recordings alone."""

import tempfile

import numpy as np
import pytest

import unhiss
from benchmarks.recordings import alarm, mixed
from tests.command.test_command import run
from tests.support import signals
from tests.support.models import model_of
from tests.support.signals import EXAMPLES, decibels, snr, write
from unhiss.training import remixing, trainer
from unhiss.training.corpus import Corpus
from unhiss.training.scenes.examples import scene_source
from unhiss.training.validation import is_better

VOICES = [np.pad(signals.speech(name=path), 12_000) for path in sorted((EXAMPLES / "speech").iterdir())]


def recordings_in(folder, count=9):
    for number, (_, noisy) in enumerate(mixed(VOICES[:count], alarm, seed=0)):
        write(folder / f"{number}.flac", noisy)
    return folder


@pytest.fixture(scope="module")
def remixer():
    with tempfile.TemporaryFile() as store:
        empty = Corpus(store, 16_000, [])
        clean, noisy = (
            empty.subset(each for n, sound in enumerate(side) for each in empty.add(str(n), sound, 16_000))
            for side in zip(*mixed(VOICES[:8], alarm, seed=0), strict=True)
        )
        yield remixing.Remixer(noisy, clean, model_of("masknet"), "cpu", lambda: None)


def test_the_first_noise_is_the_pauses_and_later_rounds_add_what_the_model_divides(remixer):
    first = remixer.material(model_of("masknet"), 0)
    pauses = np.concatenate([first.noise.read(each) for each in first.noise.recordings if each.name == "pauses"])
    assert len(pauses) > 7 * 16_000
    assert not (remixing.listen(first.noise, first.noise.recordings[0]).chance > 0.5).any()
    assert remixer.snr_db == pytest.approx(7, abs=3)

    sizes = []
    for number in (1, 2):
        later = remixer.material(model_of("masknet"), number)
        sizes.append(later.noise.store.seek(0, 2))
        assert {"kept", "removed"} <= {each.name for each in (*later.speech.recordings, *later.noise.recordings)}
    assert sizes[0] == sizes[1]
    assert remixer.held_out and not set(remixer.held_out.speech.recordings) & set(later.speech.recordings)


def test_a_rehearsed_scene_asks_for_what_the_starting_model_does(remixer):
    start = model_of("masknet")
    settings = start.with_settings(variety=1).settings
    scene = scene_source(remixer.material(start, 0), settings, 512)(np.random.default_rng(0))
    enhancer = unhiss.methods.neural.masknet.load(start.header, settings, start.tensors, "cpu")
    assert snr(np.abs(enhancer.clean((scene.speech + scene.noise)[None])[0]), np.abs(scene.speech)) > 60


def test_a_model_that_takes_from_the_recordings_own_voices_is_found_out(remixer):
    start = model_of("masknet")
    muffling = unhiss.Model(start.header, start.tensors | {"leave.bias": start.tensors["leave.bias"] - 4})
    assert remixer.harm(start) is None
    assert "dB from the voices" in remixer.harm(muffling)


def test_pauses_are_joined_at_an_even_level():
    sound = remixing.joined([signals.hiss(480, seed=seed) for seed in range(200)], 16_000)
    joins, between = sound[320:-160].reshape(-1, 2, 160).transpose(1, 0, 2)
    assert decibels(joins) == pytest.approx(decibels(between), abs=0.2)


@pytest.mark.parametrize(("pesq", "si_sdr", "better"), [(0.1, 0, True), (0.01, 0.1, False), (-0.1, 3, False)])
def test_better_means_a_clear_gain_and_no_clear_loss(pesq, si_sdr, better):
    assert is_better({"pesq_wb": 2 + pesq, "si_sdr": 10 + si_sdr}, {"pesq_wb": 2, "si_sdr": 10}) == better


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights_and_a_run_that_learns_nothing_says_so(tmp_path, monkeypatch):
    settings = {"steps": 8, "crop_seconds": 1, "batch_size": 2}
    options = {
        "recordings": recordings_in(tmp_path, 4),
        "speech": EXAMPLES / "speech",
        "start_from": model_of("masknet"),
    }
    idle = unhiss.train("masknet", settings=settings | {"steps": 1, "learning_rate": 1e-9}, **options).header.validation
    assert idle.better is False and "no better than the model it started from" in idle.verdict

    def interrupt(progress):
        if progress.checkpointed and progress.fraction > 0.6:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "validate", lambda *_: None)
    whole, options = (
        unhiss.train("masknet", settings=settings, **options),
        options | {"checkpoint": tmp_path / ".cache"},
    )
    with pytest.raises(KeyboardInterrupt):
        unhiss.train("masknet", settings=settings, report=interrupt, **options)
    resumed = unhiss.train("masknet", settings=settings, report=(reports := []).append, **options)
    assert min(each.step for each in reports if each.step) == 6
    np.testing.assert_equal(resumed.tensors, whole.tensors)


def test_too_little_audio_is_refused():
    with pytest.raises(unhiss.InputError, match="give 10 s at the least"):
        unhiss.train("masknet", recordings=EXAMPLES / "noisy.flac", speech=EXAMPLES / "clean.flac")


@pytest.mark.slow
def test_the_command_learns_a_noise_that_the_bundled_model_takes_for_a_voice(tmp_path):
    settings = [f"--set={each}" for each in ("steps=60", "crop_seconds=1.5", "batch_size=2", "precision=float32")]
    recordings, model = recordings_in(tmp_path / "in"), tmp_path / "model"
    done = run("train", "masknet", "--from", "fast", "--recordings", recordings, "-o", model, "-j", 1, *settings)
    assert "this model is better than the model it started from" in done.stderr

    def score(name, clean, noisy):
        return snr(clean, unhiss.enhance_array(noisy, 16_000, model=name, options=unhiss.MODEL_ALONE))

    (unheard,), fan = mixed([signals.speech()], alarm, seed=1), (signals.speech(), signals.noisy())
    assert score(model, *unheard) > score("fast", *unheard) + 1.5
    assert score(model, *fan) > score("fast", *fan) - 1.5

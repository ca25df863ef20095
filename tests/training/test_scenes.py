import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import signals
from unhiss.audio.stft import istft, stft
from unhiss.methods.neural.settings import MasknetSettings
from unhiss.training.mixing import fixed_mixtures
from unhiss.training.scenes import synthesis
from unhiss.training.scenes.maker import SceneMaker


@pytest.mark.parametrize(("noise_rate", "least", "most"), [(8_000, 0.6, 0.9), (16_000, 0, 0)])
def test_speech_is_mostly_cut_to_the_band_of_the_noise(material_with, noise_rate, least, most):
    material = material_with([signals.hiss(4 * noise_rate)], noise_rate)
    scenes, rng = SceneMaker(material, MasknetSettings(variety=0), 512), np.random.default_rng(0)
    assert least <= np.mean([not scenes.make(rng).speech[:, 128:].any() for _ in range(60)]) <= most


def test_validation_draws_on_the_whole_noise_corpus_and_not_on_its_first_files(material_with):
    tones = [np.sin(2 * np.pi * 100 * number * np.arange(16_000) / 16_000) for number in range(1, 41)]
    pairs = fixed_mixtures(material_with(tones, 16_000), 4, 1)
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

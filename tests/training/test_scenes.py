import tempfile

import numpy as np
import pytest

from tests.support import signals
from unhiss.methods.neural.settings import MasknetSettings
from unhiss.training.corpus import Corpus, append_recording
from unhiss.training.mixing import fixed_mixtures
from unhiss.training.run import Material
from unhiss.training.scenes import SceneMaker


@pytest.fixture
def material_with():
    def corpus(recordings, rate):
        return Corpus(store, 16_000, [append_recording(store, "a", [x[:, None]], rate, 16_000) for x in recordings])

    with tempfile.TemporaryFile() as store:
        yield lambda noises, rate: Material(corpus([signals.speech()], 16_000), corpus(noises, rate))


@pytest.mark.parametrize(("noise_rate", "least", "most"), [(8_000, 0.6, 0.9), (16_000, 0, 0)])
def test_speech_is_mostly_cut_to_the_band_of_the_noise(material_with, noise_rate, least, most):
    material = material_with([signals.hiss(4 * noise_rate)], noise_rate)
    scenes, rng = SceneMaker(material, MasknetSettings(variety=0), 512), np.random.default_rng(0)
    assert least <= np.mean([not scenes.make(rng).speech[:, 128:].any() for _ in range(60)]) <= most


def test_validation_draws_on_the_whole_noise_corpus_and_not_on_its_first_files(material_with):
    tones = [np.sin(2 * np.pi * 100 * number * np.arange(16_000) / 16_000) for number in range(1, 41)]
    pairs = fixed_mixtures(material_with(tones, 16_000), 4, 1)
    assert [np.abs(np.fft.rfft(noisy - clean)).argmax() for clean, noisy in pairs] == [100, 1100, 2100, 3100]

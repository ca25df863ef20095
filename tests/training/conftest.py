import tempfile

import pytest

from tests.support import signals
from unhiss.training.corpus import Corpus, append_recording
from unhiss.training.run import Material


@pytest.fixture
def material_with():
    def material(noises, rate, model_rate=16_000, speech_rate=16_000):
        def corpus(recordings, rate):
            stored = [append_recording(store, "a", [x[:, None]], rate, model_rate) for x in recordings]
            return Corpus(store, model_rate, stored)

        return Material(corpus([signals.speech(speech_rate)], speech_rate), corpus(noises, rate))

    with tempfile.TemporaryFile() as store:
        yield material

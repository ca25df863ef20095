import tempfile

import pytest

from tests.support import signals
from unhiss.training.corpus import Corpus, append_recording
from unhiss.training.run import Material


@pytest.fixture
def material_with():
    def corpus(recordings, rate):
        return Corpus(store, 16_000, [append_recording(store, "a", [x[:, None]], rate, 16_000) for x in recordings])

    with tempfile.TemporaryFile() as store:
        yield lambda noises, rate: Material(corpus([signals.speech()], 16_000), corpus(noises, rate))

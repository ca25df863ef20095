"""Models and a checkpoint as the first release stored them, beside what that release made of one recording."""

import shutil

import pytest

import unhiss
from tests.support import signals
from tests.support.signals import EXAMPLES, ROOT

STORED = ROOT / "tests/stored/format-1"
CORPORA = {"speech": EXAMPLES / "speech", "noise": EXAMPLES / "noise"}
SETTINGS = {"steps": 60, "crop_seconds": 1, "batch_size": 2, "variety": 0.1, "learning_rate": 0.01}
SETTINGS |= {"channels": 8, "width": 8}


def cleaned(model):
    return unhiss.enhance_array(*unhiss.read_audio(STORED / "input.flac"), model=model)


@pytest.mark.parametrize("method", ["masknet", "pl-nmf-dnn", "gmm-nmf"])
def test_a_model_gives_what_it_gave_also_after_it_is_saved_again(method, tmp_path):
    unhiss.load_model(STORED / f"{method}.safetensors").save(tmp_path / "again")
    for path in (STORED / f"{method}.safetensors", tmp_path / "again"):
        assert signals.snr(unhiss.read_audio(STORED / f"{method}.flac")[0], cleaned(path)) > 40


def test_training_goes_on_from_a_model():
    start = STORED / "masknet.safetensors"
    settings = {"steps": 1, "learning_rate": 1e-9, "dehum": False}
    tuned = unhiss.train("masknet", **CORPORA, start_from=start, settings=settings)
    assert signals.snr(cleaned(start), cleaned(tuned)) > 60


def test_training_goes_on_from_a_checkpoint(tmp_path):
    checkpoint, reports = shutil.copy(STORED / "masknet.checkpoint", tmp_path), []
    for other in ({"settings": SETTINGS, "seed": 1}, {"settings": SETTINGS | {"inner_channels": 8}}):
        with pytest.raises(unhiss.UsageError, match="other data or settings"):
            unhiss.train("masknet", **CORPORA, checkpoint=checkpoint, **other)
    model = unhiss.train("masknet", **CORPORA, settings=SETTINGS, checkpoint=checkpoint, report=reports.append)
    assert min(each.step for each in reports if each.step) > 48
    assert signals.snr(cleaned(STORED / "masknet.safetensors"), cleaned(model)) > 15

import json
import pickle

import numpy as np
import pytest
import safetensors.numpy

import unhiss
from tests.support.models import model_of


def rewrite(path, *, version="2", settings=None, tensors=None, **header):
    model = model_of("nmf")
    header = model.header.model_dump() | {"settings": model.header.settings | (settings or {})} | header
    metadata = {"unhiss_format": version, "unhiss": json.dumps(header)}
    safetensors.numpy.save_file(model.tensors | (tensors or {}), path, metadata)


def test_the_header_describes_the_model():
    header = model_of("gmm-nmf").header
    assert (header.method, header.sample_rate, header.stft_size, header.seed) == ("gmm-nmf", 16_000, 1024, 0)
    assert header.data_digest == model_of("nmf").header.data_digest
    assert header.validation.output["si_sdr"] > header.validation.input["si_sdr"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": "3"}, "needs a newer unhiss"),
        ({"method": "magic"}, "unknown method"),
        ({"settings": {"speech_bases": 10**9}}, "speech_bases"),
        ({"settings": {"speech_bases": 5}}, "sizes"),
        ({"stft_size": 64}, "does not fit"),
        ({"sample_rate": None}, "does not fit"),
        ({"tensors": {"noise.levels": np.float32([1, np.nan])}}, "NaN"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(tmp_path, change, cause):
    rewrite(tmp_path / "model", **change)
    with pytest.raises(unhiss.InputError, match=cause):
        unhiss.load_model(tmp_path / "model")


def test_other_files_are_refused(tmp_path):
    rewrite(tmp_path / "whole")
    foreign = safetensors.numpy.save({"a": np.zeros(1, np.float32)})
    for content in (b"", pickle.dumps({"a": 1}), (tmp_path / "whole").read_bytes()[:-9], foreign):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(unhiss.InputError, match="not a model"):
            unhiss.load_model(tmp_path / "model")

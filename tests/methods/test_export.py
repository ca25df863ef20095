import numpy as np
import onnx
import onnxruntime
import pytest

import unhiss
from tests.support import signals
from tests.support.models import model_of, train
from unhiss.methods.neural.masknet import Masknet
from unhiss.training.neural.network import first_weights


def with_random_weights(rate, **settings):
    """Every branch then has an effect, which it has not after a short training."""
    header = model_of("masknet").header.model_copy(update={"sample_rate": rate, "stft_size": rate * 32 // 1000})
    model = unhiss.Model(header.model_copy(update={"band_hz": None})).with_settings(**settings)
    rng, blank = np.random.default_rng(0), first_weights(Masknet(model.header, model.settings), 0)
    return unhiss.Model(
        model.header,
        {name: each + np.float32(0.03) * rng.standard_normal(each.shape, np.float32) for name, each in blank.items()},
    )


MODELS = {
    "room left": lambda: with_random_weights(24_000, gated=True, room_output=True, dereverberate=False),
    "format 1": lambda: unhiss.load_model(signals.ROOT / "tests/stored/format-1/masknet.safetensors"),
    "outright": lambda: train("nmf-dnn", {"output": "spectrum", "steps": 2}),
}


def exported(model, rate, path):
    unhiss.export(model, path, sample_rate=rate)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


@pytest.mark.parametrize(
    ("name", "rate", "least_db"),
    [
        ("general", 48_000, 60),
        ("general", 8_000, 60),
        ("fast", 16_000, 30),  # Rounding to 8 bits magnifies the least difference.
        ("room left", 44_100, 60),
        ("format 1", 22_050, 60),
        ("pl-nmf-dnn", 8_000, 60),
        ("outright", 16_000, 60),
    ],
)
def test_the_graph_gives_what_enhance_does(name, rate, least_db, tmp_path):
    model = MODELS.get(name, lambda: model_of(name))()
    noisy = signals.noisy(rate, 3.01) + signals.hiss(round(3.01 * rate), 0.003)
    noisy += np.linspace(0.03, -0.01, len(noisy), dtype=np.float32)  # An offset that settles.
    (found,) = exported(model, rate, tmp_path / "a.onnx").run(["clean"], {"noisy": noisy[None]})
    if model.header.method == "masknet":  # The hum canceller is a stage of its own, and the example has hum.
        model = model.with_settings(dehum=False)
    expected = unhiss.enhance_array(noisy, rate, model=model, options=unhiss.MODEL_ALONE)
    assert signals.snr(expected, found[0]) > least_db


def test_the_graph_is_valid_and_takes_any_length_level_and_batch(tmp_path):
    session, noisy = exported(model_of("masknet"), None, tmp_path / "a.onnx"), signals.noisy(seconds=1)
    onnx.checker.check_model(tmp_path / "a.onnx", full_check=True)
    assert session.get_modelmeta().custom_metadata_map["sample_rate"] == "16000"
    ((usual, loud, silent),) = session.run(None, {"noisy": np.stack([noisy, 32_768 * noisy, 0 * noisy])})
    assert signals.snr(usual, loud / 32_768) > 60 and not silent.any()
    for length in (1, 256, 257):
        (short,) = session.run(None, {"noisy": noisy[None, :length]})
        assert short.shape == (1, length) and np.isfinite(short).all()

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import unhiss
from tests.support import signals
from unhiss.audio.held import Held

STEREO = 4 * np.stack([signals.noisy(seconds=0.5), signals.noisy()[9_000:17_000] / 4], axis=1)


def cleaned(samples, **options):
    return unhiss.enhance_array(samples, 16_000, model="wiener", options=unhiss.MODEL_ALONE, **options)


@pytest.mark.parametrize(
    ("convert", "back", "least_db"),
    [
        (lambda x: np.rint(x * 2**15).astype(np.int16), lambda x: x / 2**15, 40),
        (lambda x: np.rint(x.T * 2**31).astype(">i4"), lambda x: x.T / 2**31, 80),
        (lambda x: np.rint(x * 128 + 128).astype(np.uint8), lambda x: x / 128 - 1, 15),
        (lambda x: x.astype(np.float16), lambda x: x, 40),
        (lambda x: torch.tensor(x, requires_grad=True).T, lambda x: x.numpy().T, 80),
        (lambda x: torch.tensor(x).bfloat16(), lambda x: x.float().numpy(), 30),
        (lambda x: (torch.tensor(x.T) * 2**15).round().short(), lambda x: x.numpy().T / 2**15, 40),
    ],
)
def test_samples_come_back_cleaned_in_the_form_that_they_had(convert, back, least_db):
    samples = convert(STEREO)
    result = cleaned(samples)
    assert (type(result), result.dtype, result.shape) == (type(samples), samples.dtype, samples.shape)
    assert signals.snr(cleaned(STEREO), back(result)) > least_db


@given(st.sampled_from(["u1", "i1", "u2", "i2", "i4"]).flatmap(lambda kind: arrays(kind, (3, 70))))
def test_integers_lose_no_bit_and_stop_at_full_scale(samples):
    held = Held.of(samples)
    assert held.block.shape == (70, 3) and np.abs(held.block).max() <= 1
    np.testing.assert_array_equal(held.alike(held.block), samples)
    assert (held.alike(held.block + 3) == np.iinfo(samples.dtype).max).all()


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (np.ones((2, 40)), r"\(2, 40\) could have their channels first or last; give channel_axis"),
        (np.ones((100, 200)), "no axis of 64 channels or fewer"),
        (np.ones((1, 2, 900)), "a batch one by one"),
        (np.ones(900, np.int64), "8, 16 or 32 bits, not int64"),
        (np.ones(900, complex), "not complex128"),
        (np.ones((0, 2)), "there are none"),
    ],
)
def test_what_cannot_be_understood_is_refused_with_the_cause(samples, cause):
    with pytest.raises(unhiss.InputError, match=cause):
        cleaned(samples)


def test_channel_axis_settles_an_ambiguous_shape():
    np.testing.assert_array_equal(cleaned(STEREO[:40].T, channel_axis=0).T, cleaned(STEREO[:40], channel_axis=-1))


def test_scoring_takes_the_same_forms():
    reference, estimate = np.rint(STEREO * 2**15).astype(np.int16), torch.tensor(STEREO.T * 0.9)
    assert unhiss.evaluate_arrays(
        reference, estimate, rate=16_000, metrics=["seg_snr"]
    ).output.seg_snr == pytest.approx(20, abs=0.1)

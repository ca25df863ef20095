"""The runner, with stages that are simple enough to check exactly."""

import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.support import signals
from unhiss.audio.level import local_mean, local_minimum
from unhiss.pipeline import runner
from unhiss.pipeline.runner import Runner
from unhiss.pipeline.stage import Stage


class Blur(Stage):
    """Depends on all of its context, and on where it is."""

    def __init__(self, margin):
        self.margin = margin

    def process(self, chunk):
        values = chunk.samples + 0.5 * chunk.original + np.arange(len(chunk.samples))[:, None] + chunk.position
        return local_mean(values, np.ones(len(values), bool), self.margin)[chunk.keep]


class Normalise(Stage):
    wants_first_pass = True

    def __init__(self, finishes):
        self.finishes = finishes

    def first_pass(self, replay):
        self.peak = max(np.abs(block).max() for block in replay())
        return [f"peak {self.peak:g}"]

    def process(self, chunk):
        return chunk.samples[chunk.keep] / self.peak


@given(
    margins=st.lists(st.integers(0, 40), max_size=3),
    size=st.integers(1, 300),
    threads=st.integers(1, 3),
    start=st.integers(0, 399),
    length=st.integers(1, 400),
)
def test_any_part_in_any_chunks_is_that_part_of_the_whole(margins, size, threads, start, length):
    original = expected = signals.hiss((400, 2), 100).astype(np.float64)
    for margin in margins:
        expected = local_mean(expected + 0.5 * original + np.arange(400)[:, None], np.ones(400, bool), margin)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "CHUNK_SECONDS", size)
        chunked, seen = Runner(list(map(Blur, margins)), 1, 2, threads=threads), []
    lead = min(start, chunked.margin)
    blocks = np.array_split(original[start - lead : start + length + chunked.margin], 7)
    found = chunked.run(blocks, lambda *pair: seen.append(pair), start - lead, slice(lead, lead + length))
    np.testing.assert_allclose(np.concatenate(list(found)), expected[start : start + length])
    np.testing.assert_array_equal(np.concatenate([before for before, _ in seen]), original[start : start + length])


def test_a_first_pass_sees_the_input_when_cleaning_and_the_result_when_finishing():
    class Halve(Stage):
        def process(self, chunk):
            return chunk.samples[chunk.keep] / 2

    whole, seen = Runner([Halve(), Normalise(False), Normalise(True)], 8_000, 1), []
    result = np.concatenate(list(whole.run([np.ones((5, 1)), np.full((5, 1), 4.0)], lambda _, x: seen.append(x.max()))))
    assert (whole.notes, seen, result.max()) == (["peak 4", "peak 0.5"], [0.5], 1)


def test_progress_rises_through_the_loudness_pass_which_can_be_canceled(tmp_path):
    source, fractions = signals.write(tmp_path / "a.wav", signals.noisy(seconds=40)), []
    arguments = {"model": "wiener", "options": unhiss.EnhanceOptions(loudness=-20)}
    unhiss.enhance(source, tmp_path / "out.wav", **arguments, progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)
    assert len({each for each in fractions if 0.7 < each < 1}) >= 5

    def cancel(fraction):
        if fraction > 0.8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        unhiss.enhance(source, tmp_path / "canceled.wav", **arguments, progress=cancel)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", "out.wav"]


def test_the_stage_on_the_architecture_page_works():
    code = re.search(r"## Adding a stage.*?```py\n(.*?)```", (signals.ROOT / "docs/architecture.md").read_text(), re.S)[
        1
    ]
    exec(code, names := {})
    samples = np.r_[np.full((100, 2), 0.1), np.full((8_000, 2), 1e-4)]
    result = np.concatenate(list(Runner([names["Gate"](8_000)], 8_000, 2).run([samples])))
    np.testing.assert_array_equal(result, np.r_[samples[:4_100], np.zeros((4_000, 2))])
    assert len(code.splitlines()) < 30


@given(length=st.integers(1, 60), radius=st.integers(0, 70), seed=st.integers(0, 99))
def test_moving_means_and_minima_are_those_of_a_loop(length, radius, seed):
    values, live = signals.hiss((length, 2), 1, seed), signals.hiss(length, 1, seed + 1) > -0.5
    windows = [slice(max(0, frame - radius), frame + radius + 1) for frame in range(length)]
    means = [values[each][live[each]].sum(0) / max(1, live[each].sum()) for each in windows]
    np.testing.assert_allclose(local_mean(values, live, radius), means, atol=1e-6)
    np.testing.assert_array_equal(local_minimum(values, radius), [values[each].min(0) for each in windows])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_samples_that_are_no_numbers_are_named(value):
    with pytest.raises(unhiss.InputError, match=r"at 0\.500 s is NaN, infinite"):
        unhiss.enhance_array(np.r_[np.zeros(4_000), value], 8_000)
    with pytest.raises(ValueError, match="finite number"):
        unhiss.enhance_array(np.zeros(9), 8_000, options=unhiss.EnhanceOptions(max_attenuation=value))
    with pytest.raises(unhiss.InputError, match="sample rate"):
        unhiss.enhance_array(np.zeros(9), value)


@pytest.mark.parametrize("text", ["0:1e308", "1e308:", "nan:1", "0:nan", "inf:"])
def test_an_absurd_range_is_refused(text):
    for name in ("range", "noise_from"):
        with pytest.raises(ValueError, match=r"no recording is longer|START must be"):
            unhiss.EnhanceOptions(**{name: text})


WITHOUT_TORCH = """
import sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "torch" else find(name, *rest)
import unhiss
from unhiss.methods.catalogue import bundled_headers
examples, stored, out = sys.argv[1:]
corpora = {"speech": f"{examples}/speech", "noise": f"{examples}/noise"}
own = [unhiss.learn_noise(f"{examples}/noise/fan.flac"), unhiss.train("nmf", **corpora)]
for model in [*bundled_headers(), f"{stored}/masknet.safetensors", f"{stored}/pl-nmf-dnn.safetensors", *own]:
    result = unhiss.enhance(f"{examples}/noisy.flac", out, model=model, overwrite=True)
    assert result.output_noise_db < result.input_noise_db, model
try:
    unhiss.train("masknet", **corpora)
except unhiss.UsageError as error:
    print(error)
"""


def test_every_method_cleans_without_torch_and_training_a_network_says_what_to_install(tmp_path):
    arguments = [signals.EXAMPLES, signals.ROOT / "tests/stored/format-1", tmp_path / "out.wav"]
    assert "pip install '.[train]'" in subprocess.check_output(
        [sys.executable, "-c", WITHOUT_TORCH, *arguments], text=True
    )

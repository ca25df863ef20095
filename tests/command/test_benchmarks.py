"""The manual's benchmarks and training recipes run from end to end, on inputs far too small to measure anything by."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import unhiss
from tests.support import signals, sounds
from tests.support.processes import clean_environment, program
from tests.support.signals import ROOT, write
from unhiss.models.file import read_tensors
from unhiss.pipeline.detection import detector

pytestmark = pytest.mark.slow
SPEAKERS = ("32", "226", "1088", "1737", "61", "118", "163", "460", "1", "2", "3", "4")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Laid out as the model card and the results page say."""
    data = tmp_path_factory.mktemp("data")
    talk = signals.speech(seconds=40)
    for number, speaker in enumerate(SPEAKERS):
        write(data / f"train/speech/{speaker}/a.flac", np.roll(talk, 9_001 * number)[: 6 * 16_000])
    write(data / "train/speech-full/wide/a.flac", signals.speech(48_000, 3), 48_000)
    for number, name in enumerate(["voices/singing/f1", "voices/singing/f9", "music/helland", "music/efface"]):
        write(data / f"train/{name}/a.flac", sounds.tune(16_000, 4, number))
    for number in range(2):
        for seed, name in enumerate(["noise/fan", "noise/clapping", "voices/laughter"]):
            write(data / f"train/{name}/{number}.flac", signals.hiss(48_000, 0.05, 2 * seed + number))
        write(data / f"train/rooms/{number}.flac", signals.hiss(8_000, 0.1, number) * np.geomspace(1, 1e-3, 8_000))
    for seed, name in enumerate(["babble", "factory1", "white"]):
        write(data / f"noisex/{name}.flac", signals.hiss(45 * 8_000, 0.05, seed), 8_000)
    for name in ("voicebank/clean", "unseen-noise/clean"):
        write(data / f"test/{name}/a.flac", signals.speech(seconds=3))
    write(data / "test/voicebank/noisy/a.flac", signals.noisy(seconds=3))
    return data


def run(*command, first_on_path=()):
    path = os.pathsep.join(map(str, [*first_on_path, Path(sys.executable).parent, os.environ["PATH"]]))
    done = subprocess.run(
        list(map(str, command)), cwd=ROOT, env=clean_environment(PATH=path), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def benchmark(name, *arguments, **smaller):
    """`python -m benchmarks.NAME`, with those expressions for its constants."""
    source = (ROOT / "benchmarks" / f"{name}.py").read_text()
    assert all(re.search(rf"\b{each}\b", source) for each in smaller)
    changes = "".join(f"{constant} = {value}\n" for constant, value in smaller.items())
    code = source.replace('if __name__ == "__main__":', changes + 'if __name__ == "__main__":')
    return run(sys.executable, "-c", f"__file__ = {str(ROOT / 'benchmarks' / name)!r}\n{code}", *arguments)


def rows(printed):
    """The first cell of each row of a table that has a figure."""
    return re.findall(r"^\| (.+?) \| .*\d", printed, re.MULTILINE)


def test_every_benchmark_that_the_manual_names_is_run_here():
    manual = "".join(page.read_text() for page in [*(ROOT / "docs").glob("*.md"), ROOT / "Makefile"])
    assert set(re.findall(r"-m benchmarks\.(\w+)", manual)) == set(
        re.findall(r'benchmark\(\s*"(\w+)"', Path(__file__).read_text())
    )


def test_ratios(data, tmp_path):
    peers = script(tmp_path / "peers", 'sleep 0.1; cp "$3" "$4"')  # The real ones have an environment of their own.
    smaller = {"SHORT_FILES": 2, "SCORED_FILES": 2, "PRECISION_SECONDS": 5, "NMF_SECONDS": 8, "START_REPEATS": 1}
    printed = rows(benchmark("ratios", data / "train", peers, 0.5, **smaller))
    assert all(f"| {row} |" in (ROOT / "docs/benchmarks.md").read_text() for row in printed)
    assert len(printed) == 16


def test_features(data):
    smaller = dict.fromkeys(["SIZES", "DAMAGED_SIZES", "UPLOAD_MEGABYTES", "ARCHIVE_FILES"], (1, 2))
    smaller |= {"CORPUS_SIZES": (60, 60), "FORMATS": ("mp3",), "METHODS": "{'nmf': METHODS['nmf']}"}
    parts = ["methods", "formats", "repairs", "scores", "transfers", "start_up"]
    assert len(rows(benchmark("features", data / "train", *parts, **smaller))) == 11


def test_long_files(data):
    assert len(rows(benchmark("long_files", data / "train", LOOP_SECONDS=3, LOOPS=(1, 2)))) == 2


@pytest.mark.parametrize(("part", "size"), [("again", 20), ("bucket", 150), ("turns", 1), ("pieces", 1)])
def test_batches(data, part, size):
    program("minio")
    assert len(rows(benchmark("batches", data / "train", part, size, "fast", CALL_SECONDS=3, WARM_UP_FILES=2))) == 1


def test_service(data):
    assert len(rows(benchmark("service", data / "train", 10, JOB_SIZES=(100, 200), WORKER_FILES=10, REPEATS=1))) == 7


def test_recordings(data, tmp_path):
    printed = benchmark("recordings", data, tmp_path, "--steps", 2, "motors", RECORDED_SECONDS=24, CLIPS=1)
    assert re.search(r"motors, learnt: [\d.]+ / [\d.]+ / ", printed)


def test_the_detector_is_trained_and_measured(data, tmp_path):
    run(sys.executable, "recipes/detector.py", data / "train", tmp_path / "detector", 4, 2)
    assert read_tensors(tmp_path / "detector").keys() == read_tensors(detector.WEIGHTS).keys()
    assert "reverberation_db of " in benchmark("detector", data / "train", CLIPS=4)


@pytest.mark.parametrize("name", ["gmm-nmf", "progressive-nmf-dnn"])
def test_a_papers_recipe_scores_each_of_its_systems(data, tmp_path, name):
    recipe = (ROOT / "recipes" / f"{name}.toml").read_text()
    recipe = re.sub(r"\b(steps|clips) = \d+", r"\1 = 2", re.sub(r"snrs = .*", "snrs = [0]", recipe))
    recipe = recipe.replace("clip_seconds = 5", "clip_seconds = 2")
    recipe = re.sub(r"^(factory|white|repeats) = .*", "", recipe, flags=re.MULTILINE)
    (tmp_path / "recipe.toml").write_text(recipe)
    run("unhiss", "experiment", tmp_path / "recipe.toml", "--data", data, "-o", tmp_path / "out")
    assert set(re.findall(r'^name = "(.+)"', recipe, re.MULTILINE)) < set(rows((tmp_path / "out/table.md").read_text()))


def test_the_recipe_of_the_bundled_models_gives_models_of_their_design(data, tmp_path):
    if subprocess.run(["git", "cat-file", "-e", "f8259b2"], cwd=ROOT, capture_output=True).returncode:
        pytest.skip("the recipe starts from the weights of version 0.1.0, which this clone lacks")
    # Each round of a network is one call of `train`, whose own tests are elsewhere. Only the last ones are carried out.
    real = shutil.which("unhiss", path=Path(sys.executable).parent)
    brief = "--set=steps=1 --set=batch_size=1 --set=recogniser_weight=0 --set=amr=false"
    wrapper = f"""case "$2 $6" in
      "masknet "*/general.* | "masknet "*/fast.*) exec {real} "$@" {brief} ;;
      "masknet "*) cp "$4" "$6" ;;
      *) exec {real} "$@" ;;
    esac"""
    folder = script(tmp_path / "bin/unhiss", wrapper).parent
    run("bash", "recipes/general.sh", data / "train", tmp_path / "out", first_on_path=[folder])
    for name in ("general", "fast", "general-nmf"):
        made, bundled = (unhiss.load_model(each) for each in (tmp_path / f"out/{name}.safetensors", name))
        assert {key: each.shape for key, each in made.tensors.items()} == {
            key: each.shape for key, each in bundled.tensors.items()
        }


def test_a_network_with_fewer_inner_channels_keeps_the_units_that_count(tmp_path):
    model = unhiss.load_model("general")
    tensors = {name: each.copy() for name, each in model.tensors.items()}
    for name, each in tensors.items():
        if re.fullmatch(r"blocks\.\d+\.mix\.weight", name):
            each[:, np.arange(each.shape[1]) % (each.shape[1] // 8) != 1] = 0
    unhiss.Model(model.header, tensors).save(tmp_path / "sparse.safetensors")
    paths = [tmp_path / f"{name}.safetensors" for name in ("sparse", "narrow")]
    run(sys.executable, "recipes/resize.py", *paths, "inner_channels=8")
    assert unhiss.load_model(paths[1]).tensors["blocks.0.gate.bias"].shape == (8,)
    assert signals.snr(*(unhiss.enhance_array(signals.noisy(), 16_000, model=each) for each in paths)) > 80

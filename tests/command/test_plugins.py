import json
import logging
import os
import re
import shutil
import subprocess
import sys

import pytest

import unhiss
from tests.command.test_command import run
from tests.command.test_installation import copy_checkout
from tests.support.processes import UNHISS
from tests.support.service import Service
from tests.support.signals import EXAMPLES
from unhiss.base.plugins import load_plugins

PLUGIN = EXAMPLES / "plugin"
FAULTY = """
import unhiss
TAKEN = unhiss.Metric("stoi", "", "")
WRONG = 3
PEAK = unhiss.Metric("peak", "", "", needs_reference=False, measure=lambda _, sound, rate: abs(sound).max())
NAN = unhiss.Metric("nan", "", "", measure=lambda *_: float("nan"))
"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY)
    (info := tmp_path / "faulty-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    names = ["faulty:TAKEN", "faulty:WRONG", "faulty:PEAK", "faulty:NAN", "absent:X"]
    (info / "entry_points.txt").write_text(
        "[unhiss.metrics]\n" + "".join(f"{n} = {each}\n" for n, each in enumerate(names))
    )
    return tmp_path


def test_a_broken_plug_in_is_named_and_the_others_stay(site, monkeypatch, caplog):
    monkeypatch.syspath_prepend(site)
    with caplog.at_level(logging.WARNING):
        assert list(load_plugins("unhiss.metrics", unhiss.Metric, {"stoi"})) == ["peak", "nan"]
    assert [each.partition(": ")[2] for each in caplog.messages] == [
        "the name stoi is taken",
        "it is no unhiss.Metric",
        "No module named 'absent'",
    ]


def test_added_scores_need_no_reference_and_may_be_missing(site):
    path = os.pathsep.join([str(site), *sys.path])
    files = ("--clean", EXAMPLES / "clean.flac", "--enhanced", EXAMPLES / "noisy.flac")
    (scored,) = json.loads(run("evaluate", *files, "--metrics", "peak,nan", "--json", PYTHONPATH=path).stdout)["files"]
    assert scored["output"]["peak"] == pytest.approx(abs(unhiss.read_audio(EXAMPLES / "noisy.flac")[0]).max())
    assert scored["output"]["missing"] == {"nan": "its plug-in gave nan"}


@pytest.mark.slow
def test_the_example_installed_beside_the_wheel_appears_in_the_command_the_api_and_recipes(tmp_path):
    checkout, site = copy_checkout(tmp_path / "checkout"), tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", site]
    subprocess.run([*install, checkout, checkout / "examples/plugin"], check=True)
    shutil.rmtree(checkout)
    assert len(list(site.glob("unhiss/training/voices/*.opus"))) > 20

    assert "subtraction" in run("models", PYTHONPATH=str(site)).stdout
    assert "lsd" in run("metrics", PYTHONPATH=str(site)).stdout
    command = ("experiment", PLUGIN / "experiment.toml", "--data", EXAMPLES, "-o", tmp_path / "out")
    table = run(*command, PYTHONPATH=str(site)).stdout
    before, after = (
        re.findall(rf"^\| {name} \| (\S+)", table, re.MULTILINE) for name in ("unprocessed", "subtraction")
    )
    assert float(after[0]) < float(before[0]) - 2 and float(after[1]) > float(before[1]) + 2

    command = ["env", f"PYTHONPATH={site}", *UNHISS]
    with Service(tmp_path, workers=1, command=command) as service, service.new_owner() as api:
        for path, name in (("/v1/methods", "subtraction"), ("/v1/metrics", "lsd")):
            assert name in [each["id"] for each in api.call("GET", path)["items"]]
        speech = api.corpus("speech", *map(api.upload, sorted((EXAMPLES / "speech").iterdir())))
        noise = api.corpus("noise", api.upload(EXAMPLES / "noise/fan.flac"))
        trained = api.finish(api.submit(type="train", method="subtraction", speech=speech, noise=noise))
        inputs = [{"file": api.upload(EXAMPLES / "noisy.flac"), "reference": api.upload(EXAMPLES / "clean.flac")}]
        (item,) = api.items(api.finish(api.submit(type="enhance", model=trained["model"], inputs=inputs))["id"])
        assert item["metrics"]["output"]["lsd"] < item["metrics"]["input"]["lsd"]

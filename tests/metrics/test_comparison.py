import csv
import json
import os
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp, ttest_rel

import unhiss
from tests.command.test_command import run
from tests.support import signals
from tests.support.signals import ROOT, write
from unhiss.metrics.comparison import estimate
from unhiss.metrics.report import Scores
from unhiss.metrics.words import read_transcripts
from unhiss_cli.evaluate import name_systems

NAMES = ["a", "b", "sub/c", "=d"]
ODD = "=best_one | 5%"


@pytest.fixture
def folders(tmp_path):
    for number, name in enumerate(NAMES):
        clean, noise = signals.speech()[8_000:16_000], signals.hiss(8_000, 0.01 * (1 + number), number)
        sounds = {
            "clean": clean,
            "noisy": clean + noise,
            "half": clean + noise / 2,
            "best": clean + noise / (3 + number),
        }
        for folder, sound in sounds.items():
            write(tmp_path / folder / f"{name}.{'flac' if folder == 'half' else 'wav'}", sound)
    (tmp_path / "clean" / "notes.txt").write_text("no recording, so no output is due")
    return tmp_path


def compared(root, **options):
    systems = {"half": root / "half", ODD: root / "best"}
    return unhiss.compare(systems, **{"clean": root / "clean", "metrics": ["si_sdr"]} | options)


def test_systems_get_intervals_and_paired_differences_in_every_form(folders):
    result = compared(folders, noisy=folders / "noisy")
    half, best = ([each.output.si_sdr for each in result.files if each.system == name] for name in ("half", ODD))
    own, paired = result.means[ODD]["si_sdr"], result.differences[ODD]["si_sdr"]
    assert (own.mean - own.margin, own.mean + own.margin) == pytest.approx(ttest_1samp(best, 0).confidence_interval())
    interval = ttest_rel(best, half).confidence_interval()
    assert (paired.mean - paired.margin, paired.mean + paired.margin) == pytest.approx(interval)
    assert result.complete and [row[0] for row in result.table()] == ["", "input", "half", ODD, f"{ODD} - half"]

    result.save(folders / "out")
    assert f"| =best_one \\| 5% | {own.mean:.2f} ± {own.margin:.2f} |" in (folders / "out/table.md").read_text("utf-8")
    assert r"=best\_one \textbar{} 5\% &" in (folders / "out/table.tex").read_text("utf-8")
    table, files = (
        list(csv.DictReader((folders / "out" / f"{n}.csv").read_text().splitlines())) for n in ("table", "scores")
    )
    assert (table[2]["system"], float(table[2]["si_sdr_difference"])) == (f"'{ODD}", paired.mean)
    assert len(files) == 3 * len(NAMES) and files[0]["file"] == "'=d.flac"

    against_input = compared(folders, noisy=folders / "noisy", baseline="input").differences
    assert against_input["half"]["si_sdr"].mean == pytest.approx(6.02, abs=0.1)


@pytest.mark.parametrize("with_reference", [True, False])
def test_a_system_gains_nothing_by_leaving_its_worst_files_out(folders, with_reference):
    (folders / "best/=d.wav").unlink()
    (folders / "half/b.flac").write_text("damaged")
    result = compared(folders, **{} if with_reference else {"clean": None, "metrics": None})
    assert (result.complete, result.compared, result.expected) == (False, 2, 4)
    assert [name.partition(".")[0] for name in result.missing[ODD]] == ["=d"] and list(result.errors) == ["half/b.flac"]
    name = result.metrics[0]
    shared = [each.output.values()[name] for each in result.files if each.system == ODD and each.name != "b.wav"]
    assert result.means[ODD][name].mean == pytest.approx(np.mean(shared))


def test_an_empty_folder_lacks_every_output(folders):
    shutil.rmtree(folders / "best")
    (folders / "best").mkdir()
    result = compared(folders)
    assert (result.complete, len(result.missing[ODD]), result.metrics) == (False, 4, [])


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 30)), min_size=1, max_size=8))
def test_word_errors_count_by_the_word_and_not_by_the_file(files):
    errors, words = np.sum(files, axis=0)
    rows = [Scores(wer=100 * wrong / said, words=said) for wrong, said in files]
    assert estimate("wer", rows).mean == pytest.approx(100 * errors / words)


@pytest.mark.parametrize(
    ("given_", "names"),
    [
        ("x/out", "output"),
        ("x/a x/b/", "a b"),
        ("x/out y/out z", "x/out y/out z"),
        ("ours=x/out y/input", "ours y/input"),
    ],
)
def test_systems_are_named_after_their_folders(given_, names):
    assert list(name_systems(given_.split())) == names.split()


def test_one_folder_cannot_be_two_systems():
    with pytest.raises(unhiss.UsageError, match="two systems are called x/a"):
        name_systems(["x/a", "x/a/"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("all.tsv", "a\tHello, café\r\n\r\n"),
        ("text", "a Hello, café\n"),
        ("all.csv", 'a,"Hello, café"\n'),
        ("folder/a.txt", "Hello, café"),
        ("folder/1/1-2.trans.txt", "a Hello, café\n"),
    ],
)
def test_transcripts_are_read_as_corpora_have_them(tmp_path, name, text, encoding):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read_transcripts(tmp_path / name.partition("/")[0]) == {"a": "Hello, café"}


AUTHORS_CODE = """
import sys, unittest.mock
sys.modules["torchaudio"] = unittest.mock.Mock()
import distillmos, soundfile, torch
samples = torch.tensor(soundfile.read(sys.argv[1], dtype="float32")[0])[None]
print(distillmos.ConvTransformerSQAModel().eval()(samples).item())
"""


@pytest.mark.slow
def test_the_extras_give_word_errors_and_distill_mos(tmp_path):
    """They are large, so they go to a folder of their own and not into the environment."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--prefix", tmp_path / "extras"]
    subprocess.run([*install, "-c", ROOT / "constraints.txt", *extras["wer"], *extras["distill-mos"]], check=True)
    found = [*map(str, (tmp_path / "extras").glob("lib/*/site-packages")), os.environ.get("PYTHONPATH", "")]
    path = {"PYTHONPATH": os.pathsep.join(filter(None, found))}

    said = "Could you shut the kitchen window before the storm arrives? The forecast says it will reach us by six."
    speech = unhiss.read_audio(ROOT / "core/unhiss/training/voices/00-john.opus", rate=16_000)[0][:, 0]
    window = np.pad(speech, (0, 122_880))[:122_880]
    for name, sound in {"whole": window, "hiss": signals.hiss(122_880)}.items():
        write(tmp_path / name / "a.wav", sound, subtype="FLOAT")
    (tmp_path / "said.tsv").write_text(f"a\t{said.upper()}\n")
    systems = (
        "--enhanced",
        tmp_path / "whole",
        "--enhanced",
        tmp_path / "hiss",
        "--transcripts",
        tmp_path / "said.tsv",
    )
    done = run("evaluate", *systems, "--recogniser", "openai/whisper-tiny", "--distill-mos", "--json", **path)
    whole, hiss = (each["output"] for each in json.loads(done.stdout)["files"])
    assert (whole["words"], whole["wer"] < 20, hiss["wer"] > 80) == (19, True, True)

    command = [sys.executable, "-c", AUTHORS_CODE, tmp_path / "whole/a.wav"]
    expected = float(subprocess.check_output(command, env=os.environ | path, text=True).split()[-1])
    assert whole["distill_mos"] == pytest.approx(expected, abs=0.01)
    assert whole["distill_mos"] > hiss["distill_mos"] + 1
    shutil.rmtree(tmp_path / "extras")

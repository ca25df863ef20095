import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support import signals
from tests.support.processes import UNHISS, clean_environment
from tests.support.service import zip_of
from tests.support.signals import EXAMPLES, ffmpeg, wav_bytes

SHORT = wav_bytes(signals.noisy(seconds=0.6))
WIENER = ("--model", "wiener")  # Starts faster than a network does.


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0, **variables):
    environment = clean_environment(UNHISS_DATA_DIR="data", **variables)
    done = subprocess.run([*UNHISS, *map(str, arguments)], capture_output=True, text=True, env=environment)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def make(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def tree(folder):
    """Without the records. os.walk passes over a hidden folder that a running command removes."""
    paths = (Path(place, name) for place, _, names in os.walk(folder) for name in names if name != ".unhiss-done")
    return {str(path.relative_to(folder)) for path in paths if path.is_file()}


@pytest.mark.parametrize("source", ["in", "in.zip"])
def test_a_folder_or_archive_as_people_make_them(source):
    recordings = {"a/take 1.WAV", "b/take 1.WAV", "録音/[bold]é.wav", "-dash.wav", "no-extension"}
    recordings |= {"...and so.wav", ".38 Special/.5 take.wav"}
    strays = {"__MACOSX/a/._take 1.WAV", "._a.wav", ".Trashes/b.wav", ".DS_Store", ".bashrc", "notes.txt", "empty"}
    files = dict.fromkeys(recordings, SHORT) | dict.fromkeys(strays, b"text") | {"bad.mp3": b"text", "empty": b""}
    make({f"in/{name}": content for name, content in files.items()} | {"in.zip": zip_of(files)})
    done = run("enhance", source, "-o", "out", "--noise-output", "noise", *WIENER, status=1)
    assert tree("out") == tree("noise") == recordings
    assert {name.split("/")[0] for name in re.findall(r"skipped (.*?):", done.stderr)} == {
        n.split("/")[0] for n in strays
    }
    assert "error: bad.mp3: not audio" in done.stderr


def test_many_files_go_to_several_processes_and_come_back_in_order():
    make({f"in/{number:02}.wav": SHORT if number != 7 else b"text" for number in range(20)})
    lines = run("enhance", "in", "-o", "out", "--jobs", 2, "--json", *WIENER, status=1).stdout.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["cleaned"] * 7 + ["failed"] + ["cleaned"] * 12
    assert len(tree("out")) == 19


def test_converted_names_never_meet():
    make({"in/a.wav": SHORT, "in/b.wav": SHORT})
    ffmpeg("-i", "in/a.wav", "in/a.wma", "in/a.flac")
    run("enhance", "in", "-o", "kept", *WIENER)
    run("enhance", "in", "-o", "converted", "--format", "flac", *WIENER)
    assert tree("kept") == {"a.wav", "a.flac", "a.wma.flac", "b.wav"}
    assert tree("converted") == {"a.wav.flac", "a.flac", "a.wma.flac", "b.flac"}


def test_an_output_folder_inside_the_input_is_not_read_again():
    make({"in/a.wav": SHORT})
    run("enhance", "in", "-o", "in/clean", *WIENER)
    assert "up to date" in run("enhance", "in", "-o", "in/clean", *WIENER).stderr
    run("enhance", "in", "-o", "in/clean", "--overwrite", *WIENER)
    assert tree("in") == {"a.wav", "clean/a.wav"}


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("enhance absent.wav -o out.wav", 2, "absent.wav: no such file"),
        ("enhance one two -o out", 2, "would both be written as a.wav"),
        ("enhance one -o one --overwrite", 2, "could replace an input"),
        ("enhance one/a.wav -o out.xyz", 2, "cannot write .xyz"),
        ("enhance one/a.wav -o out.wav --format mp3", 2, "the format is mp3"),
        ("enhance one/a.wav -o out.wav --model gmm-nmf", 2, "train it first"),
        ("enhance one/a.wav -o out.wav --model text.wav", 1, "text.wav: not a model"),
        ("enhance one/a.wav -o out.wav --max-attenuation -3", 2, "max_attenuation"),
        ("enhance one/a.wav -o out.wav --raw mulaw", 2, "ENCODING:RATE"),
        ("enhance one/a.wav -o text.wav/out.wav --model wiener", 1, "text.wav"),
        ("enhance text.wav -o out.wav --model wiener", 1, "text.wav: not audio"),
        ("train magic --speech one --noise two -o m", 2, "unknown method 'magic'"),
        ("train nmf --speech one --noise two -o m --set bases=3", 2, "bases: is not a known setting"),
        ("train nmf --speech one --noise text.wav -o m", 1, "noise corpus holds no usable audio (text.wav: not audio"),
        ("train nmf --speech one --noise two -o text.wav", 2, "exists already"),
        ("evaluate --clean text.wav --enhanced one/a.wav", 1, "text.wav: not audio"),
        ("evaluate --clean one --clean two --enhanced one", 2, "give --clean once"),
        ("export wiener -o m.onnx", 2, "only a network can be exported"),
        ("worker", 2, "UNHISS_BROKER_URL"),
        ("keys revoke nothing", 1, "no such key"),
    ],
)
def test_errors_name_the_cause_and_change_nothing(command, status, cause):
    make({"one/a.wav": SHORT, "two/a.wav": SHORT, "text.wav": b"text"})
    assert cause in run(*command.split(), status=status).stderr
    assert {name for name in tree(".") if not name.startswith("data")} == {"one/a.wav", "two/a.wav", "text.wav"}
    assert Path("one/a.wav").read_bytes() == SHORT


def test_evaluate_pairs_folders_by_name_and_counts_what_is_missing():
    clean, noisy = (EXAMPLES / "clean.flac").read_bytes(), wav_bytes(signals.noisy())
    tiny = wav_bytes(signals.hiss(2_000))
    make({"c/x/a.flac": clean, "c/x/a.txt": b"words", "c/b.wav": tiny, "e/notes.txt": b"text"})
    make({"e/x/a.wav": noisy, "e/b.wav": tiny, "e/lonely.wav": tiny})
    report = json.loads(run("evaluate", "--clean", "c", "--enhanced", "e", "--json", status=1).stdout)
    assert report["means"]["output"]["stoi"] == {
        "mean": pytest.approx(0.862, abs=0.001),
        "scored": 1,
        "missing": 1,
        "margin": None,
    }
    assert report["errors"] == {"lonely.wav": "e/lonely.wav: no clean files have this name"}
    assert re.search(r"output +-32\.0", run("evaluate", "--enhanced", "e/x/a.wav").stdout)


def test_evaluate_names_each_system_and_fails_on_missing_outputs():
    clean, noisy = wav_bytes(signals.speech(seconds=1.5)), wav_bytes(signals.noisy(seconds=1.5))
    make({f"{folder}/{n}.wav": sound for folder, sound in {"c": clean, "a/out": noisy}.items() for n in range(13)})
    make({f"b/out/{n}.wav": clean for n in range(2)})
    arguments = "evaluate --clean c --enhanced a/out --enhanced b/out --metrics si_sdr -j 1 -o tables"
    done = run(*arguments.split(), status=1)
    rows = [line.split("  ")[0].strip() for line in done.stdout.splitlines()[1:4]]
    assert rows == ["a/out", "b/out", "b/out - a/out"] and "only 2 of the 13 files" in done.stdout
    assert done.stderr.count("b/out has no output for") == 11
    assert tree("tables") == {"table.md", "table.tex", "table.csv", "scores.csv"}


def test_the_version_is_the_one_that_is_cited():
    version = re.search(r"^version: (.+)", (signals.ROOT / "CITATION.cff").read_text(), re.MULTILINE)[1]
    assert run("--version").stdout == f"unhiss {version}\n"


def test_inspect_gives_a_line_for_each_recording_and_changes_nothing():
    files = {"in/a.wav": wav_bytes(signals.speech(seconds=2)), "in/b.wav": wav_bytes(signals.noisy(seconds=2))}
    make(files := files | {"in/broken.wav": b"RIFF", "in/notes.txt": b"words"})
    a, b, broken = map(json.loads, run("inspect", "in", "--json", status=1).stdout.splitlines())
    assert (a["input"], b["input"], list(broken)) == ("in/a.wav", "in/b.wav", ["input", "error"])
    assert a["snr_db"] > 20 > b["snr_db"]
    assert re.findall(r"\w+\.wav", run("inspect", "in/a.wav", "in/b.wav").stdout) == ["b.wav", "a.wav"]
    assert tree(".") == set(files)

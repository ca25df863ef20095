"""What goes wrong around the command: entries that cannot be read, outputs that cannot be written, a kill, a locale."""

import bz2
import io
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.command.test_command import SHORT, WIENER, make, run, tree
from tests.support import signals
from tests.support.processes import (
    UNHISS,
    clean_environment,
    descendants,
    is_running,
    on_start,
    program,
    small_disk,
    wait_for,
)
from tests.support.service import zip_of
from tests.support.signals import EXAMPLES

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
# Whoever has written part of a result waits to be killed.
HANG_BEFORE_THE_RENAME = """
import sys, time
sys.addaudithook(lambda event, arguments: event == "os.rename" and ".part" in str(arguments[0]) and time.sleep(600))
"""


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fail_as_a_user(*arguments):
    """Its standard error. Root gives up the right to ignore permissions."""
    prefix = [program("setpriv"), "--bounding-set", "-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    done = subprocess.run([*prefix, *UNHISS, *arguments], capture_output=True, text=True, env=clean_environment())
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


def test_what_cannot_be_read_fails_alone():
    make({f"in/{name}.wav": SHORT for name in ("a", "closed/b", "secret", "unsearchable/c", "z")} | {"top.wav": SHORT})
    for name, mode in {"in/closed": 0, "in/secret.wav": 0, "in/unsearchable": 0o400, "top.wav": 0}.items():
        Path(name).chmod(mode)
    for name, target in {"loop.wav": "pool.wav", "pool.wav": "loop.wav", "dangling.wav": "none", "up": "."}.items():
        Path("in", name).symlink_to(target)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("damaged.wav", b"content")
        archive.writestr("packed.wav", SHORT)
    make({"one.zip": packed.getvalue().replace(b"content", b"CONTENT"), "cut.zip": packed.getvalue()[:-30]})

    said = fail_as_a_user("enhance", "in", "top.wav", "one.zip", "cut.zip", "-o", "in/out", *WIENER)
    assert tree("in/out") == {"a.wav", "z.wav", "packed.wav"}
    failed = {line.split(": ")[1] for line in said.splitlines() if line.startswith("error: ")}
    unreadable = {"closed", "secret.wav", "unsearchable/c.wav", "top.wav", "loop.wav", "pool.wav", "dangling.wav"}
    assert failed == unreadable | {"damaged.wav", "cut.zip"}


@pytest.mark.slow
def test_scoring_and_training_pass_over_a_loop_of_links_too():
    make({"in/a.flac": (EXAMPLES / "clean.flac").read_bytes()})
    Path("in/loop.wav").symlink_to("loop.wav")
    done = run("evaluate", "--enhanced", "in", status=1)
    assert "loop.wav: cannot be read" in done.stderr and "noise_db" in done.stdout
    assert "loop.wav" in run("train", "nmf", "--speech", "in", "--noise", EXAMPLES / "noise", "-o", "model").stderr


@pytest.mark.parametrize("suffix", ["wav", pytest.param("mp3", marks=pytest.mark.slow)])
def test_an_output_that_cannot_be_written_is_named_as_the_cause(suffix):
    make({"a.wav": SHORT})
    Path("closed").mkdir(0o500)
    said = fail_as_a_user("enhance", "a.wav", "-o", f"closed/b.{suffix}", *WIENER)
    assert f"error: cannot write closed/b.{suffix}: Permission denied" in said


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg"])
def test_so_is_a_full_disk(suffix):
    make({"a.flac": (EXAMPLES / "noisy.flac").read_bytes()})
    with small_disk(Path("small").absolute(), 1) as disk:
        make({"small/filler": bytes(2**20 - 8192)})
        said = fail_as_a_user("enhance", "a.flac", "-o", f"small/b.{suffix}", *WIENER)
        assert f"error: cannot write small/b.{suffix}: No space left" in said
        assert tree(disk) == {"filler"}


@pytest.mark.slow
def test_a_killed_command_leaves_no_process_and_the_next_run_no_file(tmp_path):
    make({"in.zip": zip_of({f"{number}.wav": SHORT for number in range(20)})})
    (temporary := tmp_path / "tmp").mkdir()
    arguments = ["enhance", "in.zip", "-o", "out", "--jobs", "2", *WIENER]
    environment = clean_environment(TMPDIR=str(temporary), **on_start(tmp_path, HANG_BEFORE_THE_RENAME))
    children = []
    with subprocess.Popen([*UNHISS, *arguments], env=environment) as first:
        try:
            parts = wait_for(lambda: len(found := list(Path("out").glob(".*.part"))) == 2 and found)
            children = descendants(first.pid)
            run("enhance", EXAMPLES / "noisy.flac", "-o", "out/other.wav", *WIENER, TMPDIR=str(temporary))
            assert all(map(Path.exists, parts)) and len(tree(temporary)) >= 20  # They are in use.
            first.kill()
            wait_for(lambda: not any(map(is_running, children)), 20, "the children to end")
        finally:
            for pid in filter(is_running, [*children, *descendants(first.pid), first.pid]):
                os.kill(pid, 9)
    run(*arguments, TMPDIR=str(temporary))
    assert (tree("out"), list(temporary.iterdir())) == ({"other.wav", *(f"{n}.wav" for n in range(20))}, [])


def test_a_tar_made_with_bzip2_at_its_fastest_under_an_ascii_locale():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        tar.add(signals.write(Path("é.wav"), signals.hiss(4_000)))
    make({"in.tar.bz2": bz2.compress(packed.getvalue(), 1)})
    run("enhance", "in.tar.bz2", "-o", "out", *WIENER, **ASCII)
    assert tree("out") == {"é.wav"}


@pytest.mark.slow
@pytest.mark.parametrize("locale", [ASCII, {"PYTHONIOENCODING": "cp1252"}], ids=["ascii", "a pipe on Windows"])
def test_a_recipe_writes_utf8_under_any_locale(locale):
    recipe = 'snrs = [5]\nmetrics = ["stoi"]\nspeech.corpus = "speech"\nnoises."風" = "noise"\n'
    Path("r.toml").write_text(recipe + 'systems = [{ name = "Wiener – 録", model = "wiener" }]', "utf-8")
    assert "Wiener – 録" in run("experiment", "r.toml", "--data", EXAMPLES, "-o", "out", **locale).stdout
    assert "Wiener – 録" in Path("out/table.md").read_text("utf-8")


def test_the_command_needs_no_module_that_windows_lacks():
    """A stand-in for Windows: its libraries' own branches are not tried, and the modules that it lacks are missing."""
    code = """if True:
        import os, sys
        import httpx, onnxruntime, rich.progress, soundfile, sqlalchemy.orm, threadpoolctl, typer, tempfile, tarfile
        import concurrent.futures.process, multiprocessing.connection
        sys.modules |= dict.fromkeys(["fcntl", "resource", "pwd", "grp", "termios", "gunicorn"])
        del os.killpg, os.fork, os.sched_getaffinity
        sys.platform = "win32"
        import unhiss_cli.main, unhiss_cli.remote, unhiss.batch.unpacking, unhiss.base.scratch
        with unhiss.batch.unpacking.gather([]):
            pass
        sys.argv = ["unhiss", "serve"]
        unhiss_cli.main.main()
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=clean_environment())
    assert (done.returncode, "use WSL" in done.stderr) == (2, True), done.stderr


@pytest.mark.slow
def test_training_a_network_ends_with_its_own_last_line():
    corpora = ["--speech", EXAMPLES / "speech", "--noise", EXAMPLES / "noise"]
    assert run("train", "dnn", *corpora, "--set", "steps=1", "-o", "model").stderr.endswith("wrote model\n")

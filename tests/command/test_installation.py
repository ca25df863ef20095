"""The README's commands, and the package as users install it."""

import re
import shutil
import subprocess
import sys
import venv
from typing import get_args

import pytest

from tests.audio.test_formats import decoded
from tests.support.processes import clean_environment, program
from tests.support.service import Service
from tests.support.signals import EXAMPLES, ROOT, decibels, ffmpeg
from unhiss.audio.formats import FormatName
from unhiss.metrics.alignment import find_lag


def copy_checkout(target):
    listing = [program("git"), "ls-files", "--cached", "--others", "--exclude-standard", "-z"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, target / name)
    return target


@pytest.mark.slow
def test_the_quick_start_runs_as_written(tmp_path):
    """On a fresh copy, in which `make` has to build its own environment."""
    script = re.search(r"## Quick start\n.*?```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    checkout = copy_checkout(tmp_path / "unhiss")
    done = subprocess.run(
        ["bash", "-e", "-c", script], cwd=checkout, env=clean_environment(), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    before, after = map(float, re.search(r"^si_sdr +(\S+) +(\S+)$", done.stdout, re.MULTILINE).groups())
    assert after > before + 2
    outputs = re.findall(r"-o (\S+)", script)
    assert outputs
    assert all((checkout / name).stat().st_size for name in ["out/demo.flac", *outputs])
    shutil.rmtree(checkout / ".venv")


def as_wheel(checkout):
    subprocess.run([sys.executable, "-m", "build", "--outdir", checkout.parent / "dist", checkout], check=True)
    (wheel,) = (checkout.parent / "dist").glob("*.whl")
    return wheel


def as_git_url(checkout):
    for arguments in (["init", "-q"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm."]):
        subprocess.run(["git", *arguments], cwd=checkout, check=True)
    return f"git+{checkout.as_uri()}"


@pytest.fixture
def environment(tmp_path):
    yield tmp_path / "env"
    shutil.rmtree(tmp_path / "env", ignore_errors=True)  # pytest would keep it, and it is large.


@pytest.mark.slow
@pytest.mark.parametrize("packaged", [as_wheel, as_git_url])
def test_an_install_with_no_pins_cleans_each_format_and_serves(tmp_path, environment, packaged):
    """With whatever the index offers today."""
    venv.create(environment, with_pip=True, symlinks=True)
    package = packaged(copy_checkout(tmp_path / "checkout"))
    # No version of torch meets this, so a dependency on it fails here instead of fetching gigabytes.
    (tmp_path / "no-torch.txt").write_text("torch<0\n")
    install = [environment / "bin/python", "-m", "pip", "install", "--quiet", "--constraint", tmp_path / "no-torch.txt"]
    subprocess.run([*install, package], check=True)
    shutil.rmtree(tmp_path / "checkout")

    (packages,) = environment.glob("lib/python*/site-packages")
    assert (packages / "unhiss").is_dir() and not (packages / "torch").exists()
    assert sum(path.stat().st_size for path in packages.rglob("*")) <= 700e6

    command, names = [environment / "bin/unhiss"], [f"a.{suffix}" for suffix in get_args(FormatName)]
    (tmp_path / "in").mkdir()
    ffmpeg("-i", EXAMPLES / "noisy.flac", *(tmp_path / "in" / name for name in names))
    done = subprocess.run([*command, "enhance", "in", "-o", "out"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    for name in names:
        before, after = (decoded(tmp_path / folder / name, 1) for folder in ("in", "out"))
        assert abs(len(after) - len(before)) <= 1_024, name
        assert find_lag(before, after, 16_000) == 0, name
        assert decibels(after[:4_000]) < decibels(before[:4_000]) - 6, name  # The example starts with noise alone.

    with Service(tmp_path, workers=1, command=command) as service, service.new_owner() as api:
        response = api.post("/v1/enhance", content=(tmp_path / "in/a.flac").read_bytes())
        assert (response.status_code, response.content[:4]) == (200, b"fLaC")
        assert (tmp_path / "out/a.flac").stat().st_size == pytest.approx(len(response.content), rel=0.01)
        assert api.get("/").status_code == 200

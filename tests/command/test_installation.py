"""The README's commands, and the package as users install it."""

import re
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.processes import clean_environment, program
from tests.support.service import Service
from tests.support.signals import EXAMPLES, ROOT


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


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_command_and_the_service_work_when_installed_elsewhere(tmp_path, source):
    checkout = copy_checkout(tmp_path / "checkout")
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path / "dist", checkout], check=True)
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        for arguments in (
            ["init", "-q"],
            ["add", "."],
            ["-c", "user.name=t", "-c", "user.email=t@t", "commit", "-qm."],
        ):
            subprocess.run(["git", *arguments], cwd=checkout, check=True)
        package = f"git+{checkout.as_uri()}"
    venv.create(tmp_path / "env", with_pip=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", "--no-deps", package], check=True)
    shutil.rmtree(checkout)
    # Borrow the dependencies. The .pth files among them, which point at the real checkout, are not read this way.
    (next((tmp_path / "env/lib").glob("*/site-packages")) / "borrowed.pth").write_text(site.getsitepackages()[0])

    where = [tmp_path / "env/bin/python", "-c", "import unhiss; print(unhiss.__file__)"]
    assert Path(subprocess.check_output(where, cwd=tmp_path, text=True).strip()).is_relative_to(tmp_path)
    command = [tmp_path / "env/bin/unhiss"]
    subprocess.run([*command, "enhance", EXAMPLES / "noisy.flac", "-o", "out.flac"], cwd=tmp_path, check=True)
    with Service(tmp_path, workers=1, command=command) as service, service.new_owner() as api:
        response = api.post("/v1/enhance", content=(EXAMPLES / "noisy.flac").read_bytes())
        assert (response.status_code, response.content[:4]) == (200, b"fLaC")
        assert (tmp_path / "out.flac").stat().st_size == pytest.approx(len(response.content), rel=0.01)
        assert api.get("/").status_code == 200

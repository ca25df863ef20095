"""The manual's examples run as written, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.processes import Minio, program
from tests.support.service import Service
from tests.support.signals import EXAMPLES, ROOT, noisy, wav_bytes

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# The quick start builds an environment and has a test of its own. The deployment page's commands need Docker.
RUNNABLE = [page for page in PAGES if BLOCK.search(page.read_text()) and page.stem not in ("README", "deployment")]


def bucket_of_calls(folder, stack):
    """The variables that lead to it."""
    stack.callback((minio := Minio(folder)).kill)
    minio.bucket().put("calls/monday/1.wav", wav_bytes(noisy(8_000, 3), 8_000, "ULAW"))
    return minio.variables


@pytest.mark.slow
@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.stem)
def test_the_examples_of_a_page_run(page, tmp_path):
    program("curl")
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    (tmp_path / "out").mkdir()
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with ExitStack() as stack:
        variables = bucket_of_calls(tmp_path, stack) if "s3://audio/calls" in page.read_text() else {}
        service = stack.enter_context(Service(tmp_path, workers=1, **variables))
        environment = service.environment | {"PATH": path, "UNHISS_API_KEY": service.new_owner().key}
        for language, code in BLOCK.findall(page.read_text()):
            runner = ["bash", "-e", "-o", "pipefail"] if language == "sh" else [sys.executable]
            command = [*runner, "-c", code.replace("http://127.0.0.1:8000", service.url)]
            done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
            assert done.returncode == 0, done.stderr
            assert all((tmp_path / name).exists() for name in re.findall(r"\bout/[\w.-]+", code))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

"""The manual's examples run as written, it names all that the product has and nothing else, and its links work."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import typer

from tests.support.processes import Minio, program
from tests.support.service import Service
from tests.support.signals import EXAMPLES, ROOT, noisy, wav_bytes
from unhiss_api.app import ENDPOINTS
from unhiss_cli.main import app
from unhiss_store.settings import ServiceSettings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
MANUAL = "".join(page.read_text() for page in PAGES)
# The quick start builds an environment, and has a test of its own.
RUNNABLE = [page for page in PAGES[1:] if BLOCK.search(page.read_text())]
# With no Docker to start containers, Compose checks the command's words, and then the file with its variables.
DOCKER = """#!/bin/sh -e
[ "$1" = compose ] && shift
words=$(echo "$@" | sed -E 's/ api .*//')
docker-compose $words --help | grep -q 'Usage: *docker compose [a-z]'
docker-compose --profile gpu config --quiet
"""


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
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    if "docker compose up" in page.read_text():
        program("docker-compose")
        shutil.copy(ROOT / "docker-compose.yml", tmp_path)
        (tmp_path / "docker").write_text(DOCKER)
        (tmp_path / "docker").chmod(0o755)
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


def commands(command=None, name="unhiss"):
    """Each way to call it, with its options."""
    command = command or typer.main.get_command(app)
    yield name, {flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag[0] == "-"}
    for word, below in getattr(command, "commands", {}).items():
        yield from commands(below, f"{name} {word}")


def test_the_commands_in_the_text_exist_with_their_options():
    known = dict(commands())
    for line in re.findall(r"`(unhiss [^`]+)`", MANUAL.replace("unhiss COMMAND --help", "")):
        name = max((each for each in known if f"{line} ".startswith(f"{each} ")), key=len)
        assert name != "unhiss" or line.split()[1].startswith("--"), line
        assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", line)) <= known[name], line
    assert set(re.findall(r"`(--[a-z][\w-]*)", MANUAL)) <= {"--help"}.union(*known.values())


def test_every_option_of_the_command_is_in_the_manual():
    named = set(re.findall(r"--[a-z][\w-]*", MANUAL)) | {"--output"}  # The manual writes -o.
    assert not [(name, flag) for name, flags in commands() for flag in flags - named if flag.startswith("--")]


def test_the_variables_are_those_of_the_service_and_the_command():
    table = (ROOT / "docs/deployment.md").read_text().partition("## Settings")[2].partition("\n## ")[0]
    named = {*re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE), *re.findall(r"UNHISS_(\w+)", MANUAL)}
    assert named == {name.upper() for name in ServiceSettings.model_fields} | {"API_KEY", "RECORDS"}


def test_the_calls_in_the_text_exist():
    def shape(path):
        return re.sub(r"\{\w+\}", "{}", path)

    known = {(each.method, shape(each.path)) for each in ENDPOINTS}
    calls = re.findall(r"`(GET|POST|DELETE|PATCH) (/v1/[^`?]+)", MANUAL)
    assert calls
    assert not [(method, path) for method, path in calls if (method, shape(path)) not in known]

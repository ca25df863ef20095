"""docker-compose.yml, with its own commands and variables run as plain processes."""

import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.processes import Process, Redis, clean_environment, free_port, program, wait_for
from tests.support.service import Caller
from tests.support.signals import EXAMPLES, ROOT

pytestmark = pytest.mark.slow
PASSWORDS = {"POSTGRES_PASSWORD": "first", "REDIS_PASSWORD": "second"}


def compose_config(**variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "--profile", "gpu", "config", "--format", "json"]
    return subprocess.run(command, cwd=ROOT, env=clean_environment(**variables), capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    return json.loads(compose_config(**PASSWORDS).stdout)["services"]


def test_there_is_no_default_password():
    for name, value in PASSWORDS.items():
        assert "set it in .env" in compose_config(**{name: value}).stderr


def test_the_images_have_every_extra_but_the_two_large_scores():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    installed = re.findall(r"pip install '/source\[(.*)\]'", (ROOT / "Dockerfile").read_text("utf-8"))
    assert [set(each.split(",")) for each in installed] == [extras.keys() - {"dev", "distill-mos", "wer"}] * 2


def test_only_the_api_is_published_and_only_on_loopback(services):
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", ())]
    assert published == [("api", "127.0.0.1")]
    lasting = [service for name, service in services.items() if name != "migrate"]
    assert all(service["healthcheck"] and service["restart"] == "unless-stopped" for service in lasting)


def test_its_commands_make_a_working_service(services, postgres, tmp_path):
    with ExitStack() as stack:
        redis, port = Redis(tmp_path, services["redis"]["command"][1:]), free_port()
        stack.callback(redis.kill)
        database = postgres.new_database().rpartition("@")[2]
        places = {
            "postgres:5432/unhiss": database,
            "redis:6379": f"127.0.0.1:{redis.port}",
            "/data": f"{tmp_path}/data",
        }
        places |= {"0.0.0.0": "127.0.0.1", "8000": str(port)}

        def here(text):
            return re.sub("|".join(map(re.escape, places)), lambda match: places[match[0]], text)

        def setting(name):
            variables = {key: here(value) for key, value in services[name]["environment"].items()}
            return clean_environment(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}", **variables)

        def run(name, command):
            return subprocess.run(list(map(here, command)), env=setting(name), capture_output=True, text=True)

        assert run("migrate", services["migrate"]["command"]).returncode == 0
        for name in ("api", "worker-cpu", "worker-gpu"):
            health_check, healthy = services[name]["healthcheck"]["test"][1:], name != "worker-gpu"
            assert (run(name, health_check).returncode == 0) != healthy
            environment = setting(name) | {"CUDA_VISIBLE_DEVICES": ""}
            stack.callback(Process(map(here, services[name]["command"]), tmp_path / name, env=environment).kill)
            wait_for(lambda n=name, check=health_check, ok=healthy: (run(n, check).returncode == 0) == ok, what=name)

        api = Caller(f"http://127.0.0.1:{port}", run("api", ["unhiss", "keys", "create", "me"]).stdout.strip())
        for pool in ("cpu", "gpu"):
            assert api.finish(api.enhance(api.upload(EXAMPLES / "noisy.flac"), pool=pool))["status"] == "succeeded"
        assert "unh_" not in (tmp_path / "api").read_text()

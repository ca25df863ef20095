"""One file's fault stays with that file."""

import os
import threading
from pathlib import Path

import onnxruntime
import pytest

from tests.support.signals import hiss, write
from unhiss import EnhanceOptions
from unhiss.batch.cleaning import Batch
from unhiss.batch.outputs import Layout
from unhiss.batch.planning import plan_folder
from unhiss.batch.processes import map_in_processes
from unhiss.batch.sources import walk
from unhiss.methods import devices


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (TypeError("changed"), "TypeError('changed')"),
        (MemoryError(), "out of memory"),
        (OSError("odd"), "OSError('odd')"),
    ],
)
def test_any_exception_fails_its_file_alone(tmp_path, fault, cause):
    def progress_of(task):
        def report(_):
            if task.source.name == "b.wav":
                raise fault

        return report

    for name in "abc":
        write(tmp_path / "in" / f"{name}.wav", hiss(4_000))
    tasks = plan_folder(list(walk(tmp_path / "in")), Layout(str(tmp_path / "out")))
    first, second, third = Batch("wiener", EnhanceOptions(), False, "cpu").run(tasks, 1, progress_of)
    assert first.outputs and third.outputs and cause in second.error
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.wav", "c.wav"]


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_on_a_gpu_files_share_one_process_and_its_memory_fails_one_alone(tmp_path, monkeypatch):
    """The processor stands in for the GPU, which has no room for the one long file."""
    run, threads = onnxruntime.InferenceSession.run, set()

    def run_or_fail(session, outputs, feeds, *rest):
        threads.add(threading.get_ident())
        if max(max(value.shape) for value in feeds.values()) > 1_000:
            raise RuntimeError("Failed to allocate memory for requested buffer of size 99999999999")
        return run(session, outputs, feeds, *rest)

    monkeypatch.setattr(devices, "gpu_problem", lambda: None)
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", run_or_fail)
    for number in range(16):
        write(tmp_path / "in" / f"{number:02}.wav", hiss(400_000 if number == 5 else 4_000))
    tasks = plan_folder(list(walk(tmp_path / "in")), Layout(str(tmp_path / "out")))
    errors = [outcome.error for outcome in Batch(None, EnhanceOptions(), False, "auto").run(tasks, 2, None)]
    assert errors == [None] * 5 + ["out of memory; clean fewer files at once"] + [None] * 10
    assert len(threads) == 2


def record_or_crash(path: Path):
    if path.name == "3":
        os._exit(1)
    path.touch()
    return path.name


@pytest.mark.slow
def test_an_item_that_ends_its_process_fails_alone(tmp_path):
    results = map_in_processes(record_or_crash, [tmp_path / str(number) for number in range(9)], 2, lambda _: "-")
    assert "".join(results) == "012-45678"

"""One file's fault stays with that file."""

import pytest

from tests.support.signals import hiss, write
from unhiss import EnhanceOptions
from unhiss.batch.cleaning import Batch, plan_folder
from unhiss.batch.sources import walk


@pytest.mark.parametrize("fault", [TypeError("a library changed"), MemoryError(), OSError("no number")])
def test_any_exception_fails_its_file_alone(tmp_path, fault):
    def progress_of(task):
        def report(_):
            if task.source.name == "b.wav":
                raise fault

        return report

    for name in "abc":
        write(tmp_path / "in" / f"{name}.wav", hiss(4_000))
    tasks = plan_folder(list(walk(tmp_path / "in")), [tmp_path / "out"])
    first, second, third = Batch("wiener", EnhanceOptions(), False, "cpu").run(tasks, 1, progress_of)
    assert first.result and third.result and repr(fault) in second.error
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.wav", "c.wav"]

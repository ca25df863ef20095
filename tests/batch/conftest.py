import json
from types import SimpleNamespace

import pytest

from unhiss_cli.main import app


@pytest.fixture
def enhance(tmp_path, monkeypatch, capsys):
    """The command, in this process and in a scratch folder."""

    def run(*arguments, status=0):
        ended = app(["enhance", "--model", "wiener", "--json", "-j", "1", *map(str, arguments)], standalone_mode=False)
        printed = capsys.readouterr()
        assert ended == status, printed.err
        lines = [json.loads(line) for line in printed.out.splitlines()]
        by_status = {each: {line["input"] for line in lines if line["status"] == each} for each in STATUSES}
        return SimpleNamespace(lines=lines, said=printed.err, **by_status)

    monkeypatch.chdir(tmp_path)
    return run


STATUSES = ("cleaned", "unchanged", "skipped", "failed")

import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.command.test_command import make, tree
from tests.support.calls import call
from unhiss import InputError, UsageError
from unhiss.batch.manifest import Result, read_manifest


def rows_of(path, **dialect):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def test_nemo_rows_come_back_with_their_results_and_a_bad_one_fails_alone(enhance):
    given = [
        {"audio_filepath": "wav/a.wav", "offset": 0, "text": "é", "status": "answered"},
        {"audio_filepath": "wav/absent.wav"},
        {"text": "no path"},
        {"audio_filepath": "wav/a.wav", "offset": 0.1},
        {"audio_filepath": 7},
        {"audio_filepath": "wav/text.wav"},
    ]
    text = "\n".join([*map(json.dumps, given), "", '{"audio_filepath": "cut', "[]"])
    make({"set/wav/a.wav": call(1), "set/wav/text.wav": b"text", "set/train.json": text.encode()})
    done = enhance("--manifest", "set/train.json", "-o", "out", status=1)
    assert [line.split(": ")[1] for line in done.said.splitlines() if line.startswith("error")] == [
        f"set/train.json, line {number}" for number in (2, 3, 5, 6, 8, 9)
    ]
    assert tree("out") == {"wav/a.wav", "train.json"}
    rows = [json.loads(line) for line in Path("out/train.json").read_text("utf-8").splitlines()]
    assert len(rows) == 8 and all(row.items() >= own.items() for row, own in zip(rows, given, strict=False))
    assert rows[0]["output"] == rows[3]["output"] == str(Path("out/wav/a.wav").resolve())
    assert (rows[0]["unhiss_status"], rows[0]["report"]["seconds"]) == ("cleaned", 0.25)
    assert rows[1]["error"] == "line 2: no such file"

    enhance("--manifest", "set/train.json", "-o", "out", status=1)
    again = json.loads(Path("out/train.json").read_text("utf-8").splitlines()[0])
    assert again == rows[0] | {"unhiss_status": "unchanged"}


def test_a_table_keeps_its_cells_and_its_results_keep_their_places_as_it_grows(enhance, tmp_path):
    make({"lists/calls/a.wav": call(1), "elsewhere/a.wav": call(2)})
    Path("lists/m.csv").write_text("caller;Path\n+4412;calls/a.wav\n")
    enhance("--manifest", "lists/m.csv", "-o", "out")
    Path("lists/m.csv").write_text(f"caller;Path\n+4412;calls/a.wav\n2;elsewhere/a.wav\n3;{tmp_path}/elsewhere/a.wav\n")
    enhance("--manifest", "lists/m.csv", "-o", "out")
    rows = rows_of("out/m.csv", delimiter=";")
    assert [(row["caller"], row["status"], row["model"]) for row in rows] == [
        ("+4412", "unchanged", "wiener"),
        ("2", "cleaned", "wiener"),
        ("3", "cleaned", "wiener"),
    ]
    assert tree("out") == {"m.csv", "calls/a.wav", "elsewhere/a.wav"}

    Path("out/m.csv").write_text("somebody's notes")
    with pytest.raises(InputError, match="edited"):
        enhance("--manifest", "lists/m.csv", "-o", "out")


def test_a_path_is_found_as_windows_and_macos_spell_it(enhance):
    make({"in/é.wav": call(1), "list.txt": "in\\e\u0301.wav".encode()})
    assert enhance("--manifest", "list.txt", "-o", "out").cleaned == {"in/é.wav"}


def test_a_list_becomes_a_table_in_which_names_stay_text(enhance):
    make({"=a, b.wav": call(1), "list.txt": b"=a, b.wav\n"})
    enhance("--manifest", "list.txt", "--suffix", "_clean")
    assert tree(".") == {"=a, b.wav", "=a, b_clean.wav", "list.txt", "list_clean.csv"}
    assert rows_of("list_clean.csv")[0]["input"] == "'=a, b.wav"


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff"a b.wav"\r\n\r\n é.wav \r\n',
        "#EXTM3U\n#EXTINF:1,A\na b.wav\né.wav",
        "Calls of May\n\nid, File Name\n1, a b.wav\n,\n2, é.wav\n",
        'sep=;\rAUDIO;text\ra b.wav;"two\rlines"\ré.wav;1,5\r',
        'client_id\tpath\tsentence\n1\ta b.wav\t"Oh, she said\n2\té.wav\t"Yes" I said\n',
        '\ufeff{"path": "a b.wav"}\r\n\r\n{"audio_filepath": "\\u00e9.wav", "path": "other"}',
    ],
)
def test_manifests_as_people_save_them(tmp_path, text):
    (tmp_path / "m").write_bytes(text.encode())
    assert [row.address for row in read_manifest(tmp_path / "m").rows] == ["a b.wav", "é.wav"]


def test_a_malformed_row_costs_no_other(tmp_path):
    (tmp_path / "m.csv").write_text('id,path\n1,"a.wav\n2,b.wav\n3\n4,c,d.wav\n5,\n6,e.wav\n')
    rows = read_manifest(tmp_path / "m.csv").rows
    assert [(row.line, row.address) for row in rows if not row.problem] == [(3, "b.wav"), (7, "e.wav")]
    assert [row.line for row in rows if row.problem] == [2, 4, 5, 6]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("path\na.wav".encode("utf-16"), "not UTF-8"),
        (b"id,recording\n1,a.wav", "--column"),
        (b'[{"path": "a.wav"}]', "JSON lines"),
        (b"path\n", "no recordings"),
    ],
)
def test_a_manifest_that_cannot_be_read_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "m.csv").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        read_manifest(tmp_path / "m.csv")


CELL = st.text(st.sampled_from('a,;\t"\né=|'), max_size=5)


@given(st.lists(st.tuples(CELL, CELL.map("x{}.wav".format)), min_size=1), st.sampled_from(",;\t|"))
def test_any_table_comes_back_cell_for_cell(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.mktemp("table") / "m.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("note", "recording"), *rows])
    manifest = read_manifest(path, "recording")
    assert [row.address for row in manifest.rows] == [name for _, name in rows]
    manifest.write(text := io.StringIO(newline=""), [Result("failed", {}, "why", None)] * len(rows), ["output"])
    text.seek(0)
    assert [tuple(row[:2]) for row in csv.reader(text, delimiter=delimiter)][1:] == rows

"""A second run does only what is new, and never costs anybody a file."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.command.test_command import make, tree
from tests.support.calls import call
from tests.support.service import zip_of
from tests.support.signals import ffmpeg
from unhiss import EnhanceOptions, Model, UsageError, load_model
from unhiss.batch import ledger
from unhiss.batch.cleaning import Batch
from unhiss.batch.disk import Disk
from unhiss.batch.names import longer_stems, split_extension
from unhiss.batch.outputs import Layout, in_batches
from unhiss.batch.planning import plan_folder
from unhiss.batch.sources import walk
from unhiss.batch.storage import Entry, Record

FOLDER = ("in", "-o", "out")


def inodes(folder):
    return {name: Path(folder, name).stat().st_ino for name in tree(folder)}


def keeping_its_time(path, content):
    before = Path(path).stat()
    Path(path).write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_only_what_was_added_or_replaced_is_written(enhance):
    make({f"in/{number}.wav": call(number) for number in range(20)})
    first = enhance(*FOLDER)
    before = inodes("out")
    make({"in/new/20.wav": call(20), "in/4.wav": call(4)})  # The second is the same sound, saved again.
    keeping_its_time("in/3.wav", call(99))
    second = enhance(*FOLDER)
    assert second.cleaned == {name for name, _ in inodes("out").items() - before.items()} == {"3.wav", "new/20.wav"}
    assert second.lines[0] == first.lines[0] | {"status": "unchanged"}
    assert len(enhance(*FOLDER).unchanged) == len(enhance(*FOLDER, "--overwrite").cleaned) == 21


def test_a_folder_holds_nothing_but_outputs_unless_there_is_no_home(enhance, monkeypatch):
    make({"in/a.wav": call(1)})
    assert enhance(*FOLDER).cleaned and enhance(*FOLDER).unchanged
    assert [each.name for each in Path("out").iterdir()] == ["a.wav"]
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("in/a.wav").resolve()))
    assert enhance("in", "-o", "other").cleaned and enhance("in", "-o", "other").unchanged


def test_other_settings_another_model_or_a_further_output_redo_it(enhance):
    make({"in/a.wav": call(1)})
    (model := load_model("general-nmf")).save("mine.safetensors")
    enhance(*FOLDER)
    for options in (
        ["--max-attenuation", 6],
        ["--model", "mine.safetensors"],
        ["--noise-output", "noise"],
        ["--labels"],
    ):
        assert enhance(*FOLDER, *options).cleaned and enhance(*FOLDER, *options).unchanged
    assert tree("out") == {"a.wav", "a.labels.txt"}
    enhance(*FOLDER, "--model", "mine.safetensors")
    Model(model.header, {name: tensor * 1.01 for name, tensor in model.tensors.items()}).save("mine.safetensors")
    assert enhance(*FOLDER, "--model", "mine.safetensors").cleaned
    Path("out/a.wav").unlink()
    assert enhance(*FOLDER, "--model", "mine.safetensors").cleaned


def test_nothing_is_replaced_but_its_own_unedited_work(enhance):
    make({f"in/{name}.wav": call(1) for name in ("edited", "tagged", "ours")} | {"monday/day.wav": call(1)})
    enhance(*FOLDER)
    enhance("monday", "-o", "out")
    make(
        {"out/edited.wav": b"an edit", "out/foreign.wav": b"not ours", "in/foreign.wav": call(1), "in/day.wav": call(2)}
    )
    keeping_its_time("out/tagged.wav", Path("out/tagged.wav").read_bytes()[:-3] + b"tag")
    before = inodes("out")
    done = enhance(*FOLDER, "--max-attenuation", 6, status=1)
    errors = {line["input"]: line["error"].partition("exists already")[2] for line in done.lines if "error" in line}
    assert (
        "edited" in errors["edited.wav"] and "edited" in errors["tagged.wav"] and "another input" in errors["day.wav"]
    )
    assert done.failed == {"edited.wav", "tagged.wav", "foreign.wav", "day.wav"}
    assert {name for name, _ in inodes("out").items() - before.items()} == {"ours.wav"}


def test_copies_archives_and_converted_files_are_known_again(enhance, monkeypatch):
    monkeypatch.setenv("UNHISS_RECORDS", "inside")
    make({"in/a.wav": call(1), "in.zip": zip_of({"z.wav": call(2)})})
    ffmpeg("-i", "in/a.wav", "in/old.wma")
    enhance("in.zip", *FOLDER)
    assert len(enhance("in.zip", *FOLDER).unchanged) == 3
    monkeypatch.delenv("UNHISS_RECORDS")
    for name in ("in", "out"):
        shutil.copytree(name, f"moved/{name}", copy_function=shutil.copy)
    assert enhance("moved/in", "-o", "moved/out").unchanged == {"a.wav", "old.wma"}
    make({"moved/in/a.wav": call(3)})
    assert enhance("moved/in", "-o", "moved/out").cleaned == {"a.wav"}


def test_a_run_that_ends_between_the_record_and_the_file_carries_on(enhance, monkeypatch):
    def die_at_the_output(path, target, replace=Path.replace):
        if str(target) == "out/a.wav":
            raise SystemExit
        return replace(path, target)

    monkeypatch.setenv("UNHISS_RECORDS", "inside")
    for seed in (1, 2):  # A first result, and one that replaces it.
        make({"in/a.wav": call(seed)})
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(Path, "replace", die_at_the_output), enhance(*FOLDER)
        with Path("out", ledger.NAME).open("a") as file:
            file.write('1\t"a.wav"\t["a line that was cut sh')
        assert enhance(*FOLDER).cleaned and enhance(*FOLDER).unchanged


def test_a_suffix_writes_beside_the_inputs_and_never_cleans_a_result(enhance):
    make({"in/a.wav": call(1), "in/deep/b.wav": call(2)})
    enhance("in", "--suffix", "_clean", "--labels")
    assert not enhance("in", "--suffix", "_clean").cleaned
    assert not enhance(*Path("in").glob("*.wav"), "--suffix", "_clean").cleaned
    assert enhance("in", "--suffix", ".small", "--format", "flac").cleaned == {"a.wav", "deep/b.wav"}
    endings = (".wav", "_clean.wav", "_clean.labels.txt", ".small.flac")
    assert tree("in") == {stem + ending for stem in ("a", "deep/b") for ending in endings}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in", "with -o"),
        ("in --suffix /../x", "no slash"),
        ("in.zip --suffix _x", "in an archive"),
        ("in --manifest in.zip -o out", "not both"),
        ("in -o s3://bucket/../x", "no part that is"),
        ("ftp://host.invalid/a.wav -o out", "only URLs"),
    ],
)
def test_a_wrong_call_changes_nothing(enhance, arguments, cause):
    make({"in/a.wav": call(1), "in.zip": zip_of({"z.wav": call(2)})})
    with pytest.raises(UsageError, match=cause):
        enhance(*arguments.split())
    assert tree(".") == {"in/a.wav", "in.zip"}


def test_an_input_that_changes_while_it_is_read_is_not_done(enhance):
    def still_recording(_):
        with Path("in/a.wav").open("ab") as file:
            file.write(bytes(2))

    make({"in/a.wav": call(1)})
    tasks = plan_folder(list(walk(Path("in"))), Layout("out"))
    (outcome,) = Batch("wiener", EnhanceOptions(), False, "cpu").run(tasks, 1, lambda _: still_recording)
    assert "changed while it was being read" in outcome.error and not tree("out")
    assert enhance(*FOLDER).cleaned


def test_the_records_of_deleted_outputs_are_dropped(tmp_path):
    disk, names = Disk(str(tmp_path)), [str(tmp_path / f"{number}.wav") for number in range(1500)]
    for number, name in enumerate(names):
        (tmp_path / "new").write_text(name)
        disk.put(tmp_path / "new", name, Record("", str(number), "", "", ""), {"number": number, "more": "." * 200})
    size = (tmp_path / ledger.NAME).stat().st_size
    for name in names[10:]:
        Path(name).unlink()
    disk.tidy(str(tmp_path))
    assert (tmp_path / ledger.NAME).stat().st_size < size / 4
    assert [held.report()["number"] for held in disk.held(names).values()] == list(range(10))


NAMES = st.sets(st.lists(st.text("ab.- ", min_size=1, max_size=3).map("x{}".format), min_size=1, max_size=3).map(tuple))


@given(NAMES, st.data())
def test_a_listing_goes_on_from_any_name(tmp_path_factory, paths, data):
    root = tmp_path_factory.mktemp("listing")
    files = {"/".join(path) for path in paths if not any(other[: len(path)] == path != other for other in paths)}
    make({root / name: b"" for name in files})
    whole = [entry.name for entry in Disk().files(str(root))]
    assert sorted(whole) == sorted(files)
    if whole:
        place = data.draw(st.integers(0, len(whole) - 1))
        (root / whole[place]).unlink()
        assert [entry.name for entry in Disk().files(str(root), whole[place])] == whole[place + 1 :]


@given(st.sets(st.tuples(st.text("ab-", min_size=1, max_size=2), st.sampled_from([".wma", ".flac", ".wma.flac"]))))
def test_batches_name_their_results_as_the_whole_would(pairs):
    names = sorted(map("".join, pairs))
    batches = [[entry.name for entry in batch] for batch in in_batches(map(Entry, names), 3)]
    assert {name: stem for batch in batches for name, stem in longer_stems(batch).items()} == longer_stems(names)


@given(st.lists(st.text("a. ", min_size=1).filter(lambda part: part != "."), min_size=1).map("/".join))
def test_an_extension_is_never_a_whole_name_or_part_of_a_folder(name):
    stem, extension = split_extension(name)
    assert stem + extension == name and extension == (Path(name).suffix if not name.endswith(".") else "")

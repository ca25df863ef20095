import io
import tarfile
import zipfile
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.service import zip_of
from unhiss import InputError
from unhiss.base.settings import Limits
from unhiss.batch import archives
from unhiss.batch.archives import members
from unhiss.batch.names import UniqueNames, longer_stems, safe_name


def read_all(path, **limits):
    return {member.name: b"".join(member.parts) for member in members(path, Limits(**limits))}


@given(st.text(st.sampled_from("./\\:aC\0\n é") | st.characters()))
def test_no_name_can_leave_its_folder(name):
    assert Path("/home", safe_name(name)).resolve().parents[-2] == Path("/home")
    assert not {"\\", "\0", "\n"} & set(safe_name(name))


@given(st.lists(st.sampled_from(["C:", "c:", "/", "\\", "..", ".", "?", "a"]), max_size=6).map("".join))
@example("/C:/a")
@example("C:a")
def test_no_name_keeps_a_drive(name):
    assert not PureWindowsPath(safe_name(name)).anchor
    assert safe_name(safe_name(name)) == safe_name(name)


@given(st.lists(st.sampled_from(["a.wav", "A.wav", "a (2).wav", "a (3).wav", "a (2) (2).wav", "b/a.wav", "a"])))
def test_unique_names_differ_and_change_only_when_taken(wanted):
    given = list(map(UniqueNames().take, wanted))
    assert len({name.casefold() for name in given}) == len(wanted)
    for number, name in enumerate(wanted):
        assert (given[number] == name) == (name.casefold() not in map(str.casefold, given[:number]))


@given(st.lists(st.text("aA._", min_size=1, max_size=3).map("x{}".format), unique=True), st.data())
def test_no_conversion_meets_another_output(stems, data):
    suffixes = st.sets(st.sampled_from([".wma", ".flac", ".wma.flac", ".WMA", ".txt"]), min_size=1)
    names = sorted({stem + suffix for stem in stems for suffix in data.draw(suffixes)})
    longer = longer_stems(names)
    converted = [f"{longer.get(name, PurePosixPath(name).stem)}.flac" for name in names]
    outputs = [
        name if PurePosixPath(name).suffix == ".flac" else new for name, new in zip(names, converted, strict=True)
    ]
    assert len(set(outputs)) == len(names)


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz", "zst"])
def test_a_tar_gives_its_regular_files_and_no_links(tmp_path, compression):
    with tarfile.open(tmp_path / "a", f"w:{compression}") as tar:
        link, file = tarfile.TarInfo("link.wav"), tarfile.TarInfo("./ä/b.wav")
        link.type, link.linkname, file.size = tarfile.SYMTYPE, "/etc/passwd", 3
        tar.addfile(link)
        tar.addfile(file, io.BytesIO(b"abc"))
    assert archives.is_archive(tmp_path / "a")
    assert read_all(tmp_path / "a") == {"ä/b.wav": b"abc"}


def test_utf8_names_without_the_flag_are_read_as_a_mac_wrote_them(tmp_path):
    (tmp_path / "a.zip").write_bytes(zip_of({"eXX.wav": b"1"}).replace(b"eXX", "e\u0301".encode()))
    assert read_all(tmp_path / "a.zip") == {"é.wav": b"1"}


@pytest.mark.parametrize(
    ("limits", "cause"),
    [({"max_archive_files": 1}, "1 files"), ({"max_archive_bytes": 999}, "999"), ({}, "would expand")],
)
def test_an_archive_past_a_limit_is_refused_before_its_first_file(tmp_path, monkeypatch, limits, cause):
    monkeypatch.setattr(archives, "_FREE_BYTES", 10**6)
    (tmp_path / "a.zip").write_bytes(zip_of({"a": b"1", "b": bytes(10**7)}))
    with pytest.raises(InputError, match=cause):
        next(members(tmp_path / "a.zip", Limits(**limits)))


def test_damage_inside_a_zip_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.wav", b"content")
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes().replace(b"content", b"CONTENT"))
    with pytest.raises(InputError, match="damaged"):
        read_all(tmp_path / "a.zip")

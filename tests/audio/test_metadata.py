"""Tags, covers, chapters and pictures, read back by mutagen and ffprobe."""

import base64
import json
import re

import mutagen
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mutagen.apev2 import APEv2
from mutagen.flac import Picture
from mutagen.id3 import APIC, COMM, RVA2, TIT2, TXXX
from mutagen.mp4 import MP4Cover, MP4FreeForm

from tests.audio.test_formats import clean, decoded, encoded, stereo
from tests.support.media import ffprobe
from tests.support.signals import ffmpeg, wav_bytes
from unhiss import EnhanceOptions
from unhiss.audio.id3 import without_stale_frames
from unhiss.metrics.alignment import find_lag

TITLE = "Épisode 12: 雨"
CHAPTERS = ";FFMETADATA1\n" + "".join(
    f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={start + 700}\ntitle=Part {start}\n" for start in (0, 700)
)


@pytest.fixture(scope="module")
def cover():
    return ffmpeg("-f", "lavfi", "-i", "testsrc=s=32x32", "-frames:v", 1, "-c:v", "png", "-f", "image2pipe", "-")


def chapters(path):
    return [
        (round(float(each["start_time"]), 2), each["tags"]["title"])
        for each in ffprobe(path, "-show_chapters")["chapters"]
    ]


def tagged(tmp_path, name, cover):
    (tmp_path / "chapters.txt").write_text(CHAPTERS)
    path = encoded(tmp_path, name, "-i", tmp_path / "chapters.txt", "-map_chapters", 1 if ".m" in name else -1)
    file, picture = mutagen.File(path), Picture()
    picture.data, picture.mime, picture.type = cover, "image/png", 3
    if file.tags is None:
        file.add_tags()
    if path.suffix in (".mp3", ".wav", ".aiff"):
        for frame in (TIT2(text=TITLE), TXXX(desc="mood", text=["a", "b"]), APIC(mime="image/png", type=3, data=cover)):
            file.tags.add(frame)
    elif path.suffix == ".m4a":
        file.update(
            {"©nam": TITLE, "covr": [MP4Cover(cover, MP4Cover.FORMAT_PNG)], "----:org.example:mood": MP4FreeForm(b"a")}
        )
    else:
        file.update({"title": TITLE, "artist": ["One", "Two"] if path.suffix == ".flac" else "One"})
        file.update({"chapter000": "00:00:00.000", "chapter000name": "A", "chapter001": "00:00:00.700"})
        file["chapter001name"] = "B"
        if path.suffix == ".flac":
            file.add_picture(picture)
        else:
            file["metadata_block_picture"] = base64.b64encode(picture.write()).decode()
    file.save()
    return path


def tags_and_pictures(path):
    file = mutagen.File(path)
    tags = {key: repr(value) for key, value in file.tags.items() if key not in ("encoder", "metadata_block_picture")}
    pictures = [each.data for each in getattr(file, "pictures", [])]
    if path.suffix in (".ogg", ".opus"):
        pictures += [Picture(base64.b64decode(each)).data for each in file["metadata_block_picture"]]
    return tags, pictures


@pytest.mark.parametrize("name", ["a.mp3", "a.m4a", "a.flac", "a.opus", "a.ogg", "a.wav", "a.aiff"])
def test_tags_cover_and_chapters_survive(tmp_path, cover, name):
    source = tagged(tmp_path, name, cover)
    result = clean(source, EnhanceOptions())
    assert tags_and_pictures(result.output) == tags_and_pictures(source)
    assert chapters(result.output) == chapters(source)
    assert len(chapters(source)) == (0 if name in ("a.wav", "a.aiff") else 2)
    assert find_lag(decoded(source), decoded(result.output), 48_000) == 0
    assert result.notes == []


@pytest.mark.parametrize("suffix", [".m4a", ".flac", ".opus"])
def test_they_cross_to_another_format(tmp_path, cover, suffix):
    source = tagged(tmp_path, "a.mp3", cover)
    output = clean(source, suffix=suffix).output
    assert mutagen.File(output, easy=True)["title"] == [TITLE]
    assert ffmpeg("-i", output, "-map", "0:v", "-c", "copy", "-f", "image2pipe", "-") == cover
    assert chapters(output) == chapters(source)


def test_what_a_format_cannot_hold_is_reported(tmp_path, cover):
    result = clean(tagged(tmp_path, "a.mp3", cover), suffix=".wav")
    assert result.notes == ["could not keep: chapters, cover art, tag mood"]


@pytest.mark.parametrize(("name", "suffix"), [("a.flac", ".wav"), ("a.opus", ".opus"), ("a.mka", ".mka")])
def test_tags_that_are_not_utf8_do_no_harm(tmp_path, name, suffix):
    latin = b"caf\xe9".decode(errors="surrogateescape")
    result = clean(encoded(tmp_path, name, "-metadata", f"title={latin}", "-metadata", f"{latin}=1"), suffix=suffix)
    assert b"caf\xe9" in result.output.read_bytes()
    assert json.loads(result.model_dump_json())["notes"] == result.notes


def chunk(name, body):
    return name + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)


def test_broadcast_wav_chunks_survive_in_their_order(tmp_path):
    plain = wav_bytes(stereo(48_000), 48_000, "PCM_24")
    bext, ixml = chunk(b"bext", b"Interview, reel 4".ljust(602, b"\0")), chunk(b"iXML", b"<BWFXML/>")
    (tmp_path / "a.wav").write_bytes(chunk(b"RIFF", b"WAVE" + bext + plain[12:] + ixml + chunk(b"cue ", bytes(4))))
    assert clean(tmp_path / "a.wav").output.read_bytes() == (tmp_path / "a.wav").read_bytes()
    (note,) = clean(tmp_path / "a.wav", suffix=".flac").notes
    assert "broadcast-WAV data, iXML data, markers" in note


STALE = {"REPLAYGAIN_TRACK_GAIN": "-6.5 dB", "replaygain_album_peak": "0.9", "R128_TRACK_GAIN": "-512"}


@pytest.mark.parametrize(
    ("name", "suffix"),
    [(f"a{each}", each) for each in (".flac", ".opus", ".ogg", ".wv", ".m4a", ".mka")] + [("a.flac", ".mp3")],
)
def test_tags_that_measure_the_old_sound_are_dropped(tmp_path, name, suffix):
    tags = STALE | {"iTunSMPB": " 00000000 00000400 00000000 0000000000011A00", "mood": "calm"}
    source = encoded(tmp_path, name, *(part for key, text in tags.items() for part in ("-metadata", f"{key}={text}")))
    if suffix == ".m4a":
        file = mutagen.File(source)
        file.update({f"----:com.apple.iTunes:{key}": MP4FreeForm(text.encode()) for key, text in tags.items()})
        file.save()
    assert b"r128_track_gain" in source.read_bytes().lower()
    result = clean(source, suffix=suffix)
    assert not re.search(rb"replaygain|r128|itunsmpb", result.output.read_bytes().lower())
    assert "calm" in str(ffprobe(result.output, "-show_format", "-show_streams"))
    assert result.notes == []


@pytest.mark.parametrize(("name", "version"), [("a.mp3", 3), ("a.mp3", 4), ("a.wav", 3), ("a.aiff", 4)])
def test_they_are_dropped_from_id3_and_ape_tags_too(tmp_path, cover, name, version):
    file = mutagen.File(source := tagged(tmp_path, name, cover))
    file.save(v2_version=version)
    expected = tags_and_pictures(source)
    for frame in (
        *(TXXX(encoding=number % 2, desc=key, text=text) for number, (key, text) in enumerate(STALE.items())),
        COMM(encoding=1, lang="eng", desc="iTunNORM", text="0" * 200),
        RVA2(desc="track", channel=1, gain=-3, peak=0.5),
    ):
        file.tags.add(frame)
    file.save(v2_version=version)
    if name == "a.mp3":
        (ape := APEv2()).update({"MP3GAIN_UNDO": "+002,+002,N", "Mood": "calm"})
        ape.save(source)
    output = clean(source).output
    assert tags_and_pictures(output) == expected != tags_and_pictures(source)
    assert name != "a.mp3" or list(APEv2(output)) == ["Mood"]


@given(st.lists(st.tuples(st.booleans(), st.binary(max_size=200))), st.sampled_from([2, 3]), st.booleans())
def test_any_old_id3_tag_loses_its_stale_frames_and_nothing_else(frames, version, unsynchronised):
    def tag(frames, unsynchronised):
        body = b""
        for stale, value in frames:
            text = (b"\0REPLAYGAIN_TRACK_GAIN\0" if stale else b"\0mood\0") + value
            body += (
                b"TXX" + len(text).to_bytes(3) if version == 2 else b"TXXX" + len(text).to_bytes(4) + bytes(2)
            ) + text
        body = (body.replace(b"\xff", b"\xff\0") if unsynchronised else body) + bytes(20)
        return b"ID3" + bytes([version, 0, 128 * unsynchronised, 0, 0, *divmod(len(body), 128)]) + body

    kept = [each for each in frames if not each[0]]
    assert without_stale_frames(tag(frames, unsynchronised)) == tag(kept, unsynchronised and kept == frames)


def test_a_broadcast_wavs_loudness_is_marked_as_not_measured(tmp_path):
    bext = bytes(346) + b"\2\0" + bytes(64) + (-2300).to_bytes(2, "little", signed=True) * 5 + bytes(180)
    ixml = b"<BWFXML><LOUDNESS><LOUDNESS_VALUE>-23</LOUDNESS_VALUE></LOUDNESS><TAKE>4</TAKE></BWFXML>"
    plain = wav_bytes(stereo(8_000), 8_000)[12:]
    (tmp_path / "a.wav").write_bytes(chunk(b"RIFF", b"WAVE" + chunk(b"bext", bext) + plain + chunk(b"iXML", ixml)))
    unmeasured = chunk(b"bext", bext[:412] + b"\xff\x7f" * 5 + bext[422:])
    expected = chunk(b"RIFF", b"WAVE" + unmeasured + plain + chunk(b"iXML", b"<BWFXML><TAKE>4</TAKE></BWFXML>"))
    assert clean(tmp_path / "a.wav").output.read_bytes() == expected

"""Tags, covers, chapters and pictures, read back by mutagen and ffprobe."""

import base64
import json
import subprocess

import mutagen
import pytest
from mutagen.flac import Picture
from mutagen.id3 import APIC, TIT2, TXXX
from mutagen.mp4 import MP4Cover, MP4FreeForm

from tests.audio.test_formats import clean, decoded, encoded, stereo
from tests.support.processes import program
from tests.support.signals import ffmpeg, wav_bytes
from unhiss import EnhanceOptions
from unhiss.metrics.alignment import find_lag

TITLE = "Épisode 12: 雨"
CHAPTERS = ";FFMETADATA1\n" + "".join(
    f"[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={start + 700}\ntitle=Part {start}\n" for start in (0, 700)
)


@pytest.fixture(scope="module")
def cover():
    return ffmpeg("-f", "lavfi", "-i", "testsrc=s=32x32", "-frames:v", 1, "-c:v", "png", "-f", "image2pipe", "-")


def probed(path, section):
    command = [program("ffprobe"), "-v", "error", "-of", "json", f"-show_{section}", path]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)[section]


def chapters(path):
    return [(round(float(each["start_time"]), 2), each["tags"]["title"]) for each in probed(path, "chapters")]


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


def test_broadcast_wav_chunks_survive_in_their_order(tmp_path):
    def chunk(name, body):
        return name + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)

    plain = wav_bytes(stereo(48_000), 48_000, "PCM_24")
    bext, ixml = chunk(b"bext", b"Interview, reel 4".ljust(602, b"\0")), chunk(b"iXML", b"<BWFXML/>")
    (tmp_path / "a.wav").write_bytes(chunk(b"RIFF", b"WAVE" + bext + plain[12:] + ixml + chunk(b"cue ", bytes(4))))
    assert clean(tmp_path / "a.wav").output.read_bytes() == (tmp_path / "a.wav").read_bytes()
    (note,) = clean(tmp_path / "a.wav", suffix=".flac").notes
    assert "broadcast-WAV data, iXML data, markers" in note


@pytest.mark.parametrize(
    ("name", "codecs", "written"),
    [
        ("a.mp4", "libx264 aac", "out.mp4"),
        ("a.mov", "libx264 pcm_s16le", "out.mov"),
        ("a.mkv", "libx264 flac", "out.mkv"),
        ("a.webm", "libvpx libopus", "out.webm"),
        ("a.webm", "libvpx libvorbis", "out.webm"),
        ("a.avi", "mpeg4 pcm_s16le", "out.avi"),
        ("a.wmv", "wmv2 wmav2", "out.wmv"),
        ("a.mkv", "libx264 aac", "out.mkv"),
        ("a.mkv", "libx264 wmav2", "out.mkv"),
        ("a.ts", "libx264 aac", "out.ts"),
        ("a.mpg", "mpeg2video mp2", "out.mpg"),
    ],
)
def test_a_video_keeps_its_picture_untouched_and_in_step(tmp_path, name, codecs, written):
    def frames(path):
        return ffmpeg("-i", path, "-map", "0:v", "-vsync", "passthrough", "-f", "rawvideo", "-")

    def sound_on_the_pictures_clock(path):
        start = {each["codec_type"]: float(each.get("start_time", 0)) for each in probed(path, "streams")}
        return start["audio"] - start["video"] + find_lag(stereo(48_000), decoded(path), 48_000) / 48_000

    picture, sound = codecs.split()
    source = encoded(
        tmp_path,
        name,
        "-f",
        "lavfi",
        "-i",
        "testsrc=s=64x48:d=2",
        "-af",
        "asetpts=PTS+0.2/TB",
        "-c:v",
        picture,
        "-c:a",
        sound,
    )
    output = clean(source, EnhanceOptions()).output
    assert output.name == written
    assert frames(output) == frames(source)
    assert [each["codec_type"] for each in probed(output, "streams")] == ["video", "audio"]
    assert sound_on_the_pictures_clock(output) == pytest.approx(sound_on_the_pictures_clock(source), abs=0.01)


def test_other_tracks_and_the_rotation_of_a_video_survive(tmp_path):
    (tmp_path / "words.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    inputs = ["-f", "lavfi", "-i", "testsrc=s=64x48:d=1", "-i", tmp_path / "words.srt"]
    upright = encoded(tmp_path, "up.mp4", *inputs, "-map", 1, "-map", 0, "-map", 0, "-map", 2, "-c:s", "mov_text")
    ffmpeg("-i", upright, "-map", 0, "-c", "copy", "-metadata:s:v", "rotate=90", tmp_path / "a.mp4")
    result = clean(tmp_path / "a.mp4")
    before, after = (probed(path, "streams") for path in (tmp_path / "a.mp4", result.output))
    assert [each["codec_name"] for each in after] == ["h264", "aac", "aac", "mov_text"]
    assert after[0]["side_data_list"] == before[0]["side_data_list"]
    assert result.notes == ["only the main one of 2 sound tracks was read"]

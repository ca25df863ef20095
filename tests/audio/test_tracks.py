"""Several sound tracks, and what is copied beside them."""

import pytest

import unhiss
from tests.audio.test_formats import clean
from tests.support import signals
from tests.support.media import Played, ffprobe, marked, packet_digest, streams
from tests.support.signals import decibels, ffmpeg, write
from unhiss import EnhanceOptions

PICTURE = ("-f", "lavfi", "-i", "testsrc=s=64x48:d=1")


def several(tmp_path, name, *codecs):
    """Tracks that differ in rate, length and start. Each is hiss with one mark. The second is the default."""
    arguments = []
    for number, rate in enumerate([16_000, 48_000, 32_000][: len(codecs)]):
        sound = marked(rate, 1.5 + number / 2, 1) + signals.hiss(round((1.5 + number / 2) * rate))
        arguments += ["-itsoffset", number / 10, "-i", write(tmp_path / f"{number}.wav", sound, rate)]
    for number, codec in enumerate(codecs):
        arguments += [
            "-map",
            number,
            f"-c:a:{number}",
            codec,
            f"-disposition:a:{number}",
            ["0", "default", "0"][number],
        ]
        arguments += [f"-metadata:s:a:{number}", f"language={['eng', 'fra', 'jpn'][number]}"]
    ffmpeg(*arguments, tmp_path / name)
    return tmp_path / name


def identities(path):
    keys = ("codec_name", "codec_tag_string", "sample_rate", "disposition", "side_data_list")
    tags = ("language", "title", "timecode", "handler_name", "filename")
    return [
        ([each.get(key) for key in keys], [each.get("tags", {}).get(key) for key in tags]) for each in streams(path)
    ]


def hiss_db(played):
    return decibels(played.samples[played.rate // 4 : played.rate * 3 // 4])


@pytest.mark.parametrize(
    ("name", "codecs"),
    [
        pytest.param("a.m4a", ("aac", "alac"), marks=pytest.mark.slow),
        ("a.mka", ("libvorbis", "libmp3lame", "flac")),
        pytest.param("a.webm", ("libopus", "libvorbis"), marks=pytest.mark.slow),
        pytest.param("a.ts", ("aac", "ac3", "mp2"), marks=pytest.mark.slow),
        pytest.param("a.mov", ("pcm_s16le", "pcm_s24le"), marks=pytest.mark.slow),
    ],
)
def test_every_sound_track_is_cleaned_and_keeps_its_place(tmp_path, name, codecs):
    source = several(tmp_path, name, *codecs)
    result = unhiss.enhance(source, tmp_path / f"out{name}", model="wiener", noise_output=tmp_path / f"noise{name}")
    assert identities(result.output) == identities(source)
    assert result.notes == []
    for track in range(len(codecs)):
        before, after = Played.of(source, track), Played.of(result.output, track)
        assert after.marks(1) == pytest.approx(before.marks(1), abs=0.003)
        assert after.seconds == pytest.approx(before.seconds, abs=0.07)
        assert hiss_db(after) < hiss_db(before) - 4
        assert -10 < hiss_db(Played.of(result.noise_output, track)) - hiss_db(before) < 1


def test_tracks_picks_some_and_the_others_are_copied(tmp_path):
    source = several(tmp_path, "a.m4a", "aac", "aac")
    output = clean(source, EnhanceOptions(tracks=[1])).output
    assert identities(output) == identities(source)
    assert packet_digest(output, 1) == packet_digest(source, 1)
    assert hiss_db(Played.of(output, 0)) < -46
    with pytest.raises(unhiss.InputError, match="there is no sound track 3: the recording has 2"):
        clean(source, EnhanceOptions(tracks="1-3"), ".mp3")


@pytest.mark.parametrize(("tracks", "rate"), [(None, 48_000), ("1", 16_000)])
def test_a_format_for_one_track_gets_the_main_or_the_picked_one_and_says_so(tmp_path, tracks, rate):
    result = clean(several(tmp_path, "a.m4a", "aac", "aac"), EnhanceOptions(tracks=tracks), ".flac")
    assert unhiss.read_audio(result.output)[1] == rate
    assert result.notes == ["could not keep: audio track 2"]


@pytest.mark.parametrize("suffix", [".mov", pytest.param(".mp4", marks=pytest.mark.slow)])
def test_a_phones_video_keeps_its_codec_tag_time_code_rotation_and_keys(tmp_path, suffix):
    (tmp_path / "words.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    sound, source = write(tmp_path / "in.wav", signals.noisy(seconds=1)), tmp_path / f"a{suffix}"
    hevc = ["-c:v", "libx265", "-x265-params", "log-level=none", "-pix_fmt", "yuv420p", "-tag:v", "hvc1"]
    ffmpeg("-i", sound, *PICTURE, "-i", tmp_path / "words.srt", *hevc, "-c:s", "mov_text", tmp_path / f"up{suffix}")
    details = ["-metadata:s:v", "rotate=90", "-metadata:s:s", "language=ita", "-metadata:s:a", "handler_name=Voice"]
    details += ["-timecode", "01:02:03:04", "-movflags", "use_metadata_tags", "-metadata", "r128_track_gain=1"]
    details += ["-metadata", "com.apple.quicktime.make=Pear", "-metadata", "creation_time=2020-01-02T03:04:05Z"]
    ffmpeg("-i", tmp_path / f"up{suffix}", "-map", 0, "-c", "copy", *details, source)
    result = clean(source)
    assert identities(result.output) == identities(source)
    assert [each["codec_tag_string"] for each in streams(result.output)][::3] == ["hvc1", "tmcd"]
    assert packet_digest(result.output, "v") == packet_digest(source, "v")
    before, after = (ffprobe(path, "-show_format")["format"]["tags"] for path in (source, result.output))
    assert after == {key: text for key, text in before.items() if key != "r128_track_gain"}
    assert result.notes == []


def test_matroska_keeps_subtitles_fonts_and_covers(tmp_path):
    (tmp_path / "words.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    (tmp_path / "font.ttf").write_bytes(b"font")
    ffmpeg(*PICTURE, "-frames:v", 1, tmp_path / "small_cover.png")
    attached = ["-attach", tmp_path / "font.ttf", "-metadata:s:t:0", "mimetype=font/ttf"]
    attached += ["-attach", tmp_path / "small_cover.png", "-metadata:s:t:1", "mimetype=image/png"]
    sound = write(tmp_path / "in.wav", signals.noisy(seconds=1))
    named = ["-metadata:s:a", "title=Commentary", "-metadata:s:a", "BPS=9", "-disposition:s", "forced"]
    ffmpeg("-i", sound, *PICTURE, "-i", tmp_path / "words.srt", *attached, *named, "-c:a", "flac", tmp_path / "a.mkv")
    result = clean(tmp_path / "a.mkv")
    assert identities(result.output) == identities(tmp_path / "a.mkv")
    assert "BPS" not in streams(result.output)[1]["tags"]
    assert result.notes == []


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        pytest.param("a.wtv", "-c:v mpeg2video -c:a ac3", marks=pytest.mark.slow),
        ("a.dv", "-s 720x576 -pix_fmt yuv420p -ar 48000 -ac 2"),
    ],
)
def test_a_container_that_we_cannot_write_is_changed_with_a_note(tmp_path, name, arguments):
    ffmpeg(
        "-i", write(tmp_path / "in.wav", marked(48_000, 1, 0.5), 48_000), *PICTURE, *arguments.split(), tmp_path / name
    )
    result = clean(tmp_path / name)
    assert result.output.stem == "out" and result.output.suffix in (".mov", ".mkv")
    assert f"so the result is a {result.output.suffix} file" in result.notes[0]
    assert packet_digest(result.output, "v") == packet_digest(tmp_path / name, "v")
    assert Played.of(result.output).marks(1) == pytest.approx(Played.of(tmp_path / name).marks(1), abs=0.005)


@pytest.mark.parametrize(
    ("suffix", "asked", "expected"),
    [(".mp3", "48k", 48), (".m4a", "40000", 40), (".opus", "20k", 20), (".ogg", "110k", 110)],
)
def test_bit_rate_sets_a_lossy_outputs_rate(tmp_path, suffix, asked, expected):
    source = write(tmp_path / "a.wav", signals.noisy(48_000, 4) + signals.hiss(192_000), 48_000)
    result = clean(source, EnhanceOptions(bit_rate=asked, max_attenuation=0), suffix)
    assert 8 * result.output.stat().st_size / 4_000 == pytest.approx(expected, rel=0.2)
    assert result.notes == []


def test_a_bit_rate_that_cannot_be_used_is_reported(tmp_path):
    source, options = write(tmp_path / "a.wav", signals.noisy(seconds=1)), EnhanceOptions(bit_rate="500k")
    assert clean(source, options, ".mp3").notes == ["mp3 does not allow 500 kbit/s here, so the result has 160"]
    assert clean(source, options).notes == ["the bit rate was not used: pcm_16 has none to choose"]


@pytest.mark.parametrize(
    "wrong", [{"bit_rate": 128}, {"bit_rate": "fast"}, {"tracks": "0"}, {"tracks": []}, {"only_channels": "3-1"}]
)
def test_wrong_values_are_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        EnhanceOptions(**wrong)

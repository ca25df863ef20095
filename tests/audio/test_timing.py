"""Timestamps that drift, jump or jitter, and streams that change on the way."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.audio.test_formats import clean
from tests.support.media import Played, ffprobe, marked, streams
from tests.support.signals import ffmpeg, hiss, snr, write
from unhiss import EnhanceOptions
from unhiss.audio.timeline import Frame, Timeline

RATE = 8_000
PICTURE = ("-f", "lavfi", "-i", "color=s=32x32:r=5:d=6", "-c:v", "mpeg4")


def placed(samples, seconds_of, size=160):
    frames = (Frame(samples[at : at + size, None], seconds_of(at / RATE)) for at in range(0, len(samples), size))
    return np.concatenate(list(Timeline(RATE).blocks(frames)))[:, 0]


@given(jitter=st.floats(0, 0.03), seed=st.integers(0, 99), origin=st.floats(-1, 1e5))
def test_jitter_leaves_every_sample_alone(jitter, seed, origin):
    samples, phases = hiss(3 * RATE), np.random.default_rng(seed).permutation(7)
    wobble = lambda seconds: origin + seconds + jitter * phases[round(seconds * 50) % 7] / 6  # noqa: E731
    np.testing.assert_array_equal(placed(samples, wobble), samples)


@given(frame=st.integers(25, 140), gap=st.integers(-1_200, 20_000).filter(lambda gap: abs(gap) > 40))
def test_a_gap_becomes_silence_and_an_overlap_is_dropped(frame, gap):
    samples, at = hiss(3 * RATE), 160 * frame
    expected = np.r_[samples[:at], np.zeros(max(0, gap)), samples[at + max(0, -gap) :]]
    result = placed(samples, lambda seconds: seconds + (gap + 0.1) / RATE * (seconds >= at / RATE))
    np.testing.assert_array_equal(result, expected)


@given(drift=st.floats(-0.01, 0.01), rounding=st.sampled_from([1e-3, 1 / RATE]))
def test_drift_is_resampled_away_with_no_click(drift, rounding):
    tone = np.sin(2 * np.pi * 200 * np.arange(6 * RATE) / RATE)
    result = placed(tone, lambda seconds: round(seconds * (1 + drift) / rounding) * rounding)
    assert len(result) / RATE == pytest.approx(6 * (1 + drift), abs=0.004)
    # What a pure tone's neighbours do not predict. A slip of one sample would leave 0.15.
    assert np.abs(result[2:] + result[:-2] - 2 * np.cos(2 * np.pi * 200 / RATE) * result[1:-1])[:-200].max() < 0.01


@pytest.mark.parametrize(
    "seconds_of", [lambda _: 7, lambda _: None, lambda at: at % 1.5, lambda at: at + 99 * (at == 1)]
)
def test_timestamps_that_make_no_sense_lose_nothing(seconds_of):
    np.testing.assert_array_equal(placed(hiss(3 * RATE), seconds_of), hiss(3 * RATE))


@pytest.mark.parametrize(
    ("name", "codec", "timestamps"),
    [
        ("a.mp4", "aac", "PTS*0.996"),
        ("a.mkv", "flac", "PTS+gte(T,2)*0.03/TB"),
        pytest.param("a.mkv", "libopus", "PTS*1.004", marks=pytest.mark.slow),
        pytest.param("a.mov", "aac", "PTS+gte(T,2)*0.7/TB", marks=pytest.mark.slow),
        pytest.param("a.ts", "mp2", "PTS+gte(T,2)*0.05/TB", marks=pytest.mark.slow),
    ],
)
def test_sound_plays_when_its_timestamps_said(tmp_path, name, codec, timestamps):
    sound = write(tmp_path / "in.wav", marked(16_000, 6, 0.5, 3.3, 5.5))
    ffmpeg("-i", sound, *PICTURE, "-af", f"asetpts='{timestamps}'", "-c:a", codec, tmp_path / name)
    marks = Played.of(tmp_path / name).marks(3)
    assert abs(marks[2] - marks[0] - 5) > 0.015
    result = clean(tmp_path / name)
    assert Played.of(result.output).marks(3) == pytest.approx(marks, abs=0.004)
    assert not any("damaged" in note or "truncated" in note for note in result.notes)
    # A format with no timestamps has the time in its samples, and a range counts that time.
    assert np.diff(Played.of(clean(tmp_path / name, suffix=".wav").output).marks(3)) == pytest.approx(
        np.diff(marks), abs=0.004
    )
    part = unhiss.enhance(tmp_path / name, tmp_path / "part.wav", options=EnhanceOptions(range="5:", max_attenuation=0))
    assert Played.of(part.output).marks(1) + 5 == pytest.approx(Played.of(tmp_path / "out.wav").marks(3)[2], abs=0.004)


def amr_with_pauses(magic, speech, pause_sizes):
    """Speech frames of one mode, then comfort noise and frames with no data, as a phone sends in a pause."""
    (mode, size), random = speech, np.random.default_rng(0)
    talk = b"".join(bytes([mode << 3 | 4]) + random.bytes(size) for _ in range(20))
    pause = b"".join(bytes([kind << 3 | 4]) + bytes(size) for kind, size in pause_sizes)
    return magic + (talk + 10 * pause) * 2 + talk


@pytest.mark.parametrize(
    "content",
    [
        amr_with_pauses(b"#!AMR\n", (7, 31), [(8, 5), *[(15, 0)] * 6]),
        amr_with_pauses(b"#!AMR-WB\n", (2, 32), [(9, 5), *[(15, 0)] * 6]),
    ],
    ids=["narrow", "wide"],
)
def test_amr_keeps_its_pauses_alone_and_in_a_video(tmp_path, content):
    (tmp_path / "a.amr").write_bytes(content)
    ffmpeg(
        "-i", tmp_path / "a.amr", *PICTURE[:3], "color=s=128x96:d=4", "-c:v", "h263", "-c:a", "copy", tmp_path / "a.3gp"
    )
    for name, written in [("a.amr", "out.flac"), ("a.3gp", "out.3gp")]:
        result = clean(tmp_path / name)
        assert (result.output.name, result.seconds) == (written, 4)
        assert not any("damaged" in note or "truncated" in note for note in result.notes)
    assert [each["codec_name"] for each in streams(tmp_path / "out.3gp")] == ["h263", "aac"]


@pytest.mark.parametrize(
    ("name", "codec", "shapes"),
    [
        ("a.mp3", "libmp3lame", [(16_000, 2), (48_000, 1)]),
        ("a.aac", "aac", [(16_000, 1), (44_100, 2), (22_050, 1)]),
        pytest.param("a.ts", "ac3", [(48_000, 2), (48_000, 6)], marks=pytest.mark.slow),
        pytest.param("a.ac3", "ac3", [(32_000, 1), (48_000, 2)], marks=pytest.mark.slow),
        pytest.param("a.ogg", "libvorbis", [(22_050, 1), (44_100, 2)], marks=pytest.mark.slow),
        pytest.param("a.ogg", "libvorbis", [(44_100, 2), (44_100, 2)], marks=pytest.mark.slow),
        pytest.param("a.opus", "libopus", [(16_000, 1), (48_000, 2)], marks=pytest.mark.slow),
    ],
)
def test_joined_streams_come_back_whole_at_the_highest_rate_and_channels(tmp_path, name, codec, shapes):
    joined = b""
    for number, (rate, channels) in enumerate(shapes):
        tone = 0.3 * np.sin(2 * np.pi * 0.3 * np.arange(2 * rate))  # At 30% of the rate, which a lower one would lose.
        part = write(tmp_path / "part.wav", np.tile(tone[:, None], channels), rate)
        ffmpeg("-i", part, "-c:a", codec, tmp_path / f"{number}{name}")
        joined += (tmp_path / f"{number}{name}").read_bytes()
    (tmp_path / name).write_bytes(joined)
    result = clean(tmp_path / name)
    played = Played.of(result.output)
    assert (played.rate, played.samples.shape[1]) == tuple(map(max, zip(*shapes, strict=True)))
    assert played.seconds == pytest.approx(2 * len(shapes), abs=0.25)
    for number, (rate, _) in enumerate(shapes):
        second = played.samples[round((2 * number + 0.5) * played.rate) :][: played.rate, 0]
        assert np.abs(np.fft.rfft(second)).argmax() == pytest.approx(0.3 * rate, abs=1)
        assert second.std() == pytest.approx(0.3 / 2**0.5, rel=0.15)
    assert not any("damaged" in note or "truncated" in note for note in result.notes)


def test_joined_broadcast_files_keep_picture_and_sound_in_step(tmp_path):
    sound = write(tmp_path / "in.wav", marked(48_000, 2, 1), 48_000)
    ffmpeg("-i", sound, *PICTURE[:3], "color=s=32x32:d=2.4", "-c:v", "mpeg2video", tmp_path / "part.ts")
    (tmp_path / "a.ts").write_bytes(2 * (tmp_path / "part.ts").read_bytes())
    part_start, start = (
        float(streams(each)[0]["start_time"]) for each in (tmp_path / "part.ts", clean(tmp_path / "a.ts").output)
    )
    (mark,) = Played.of(tmp_path / "part.ts").marks(1) - part_start
    frames = ffprobe(tmp_path / "out.ts", "-select_streams", "v", "-show_entries", "packet=pts_time")["packets"]
    assert len(frames) == 120
    expected = [start + mark, float(frames[60]["pts_time"]) + mark]
    assert Played.of(tmp_path / "out.ts").marks(2) == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize(("name", "rate"), [("a.gsm", 8_000), ("a.g722", 16_000), ("a.ul", 8_000)])
def test_a_telephone_systems_files_need_no_options(tmp_path, name, rate):
    ffmpeg("-i", write(tmp_path / "in.wav", marked(rate, 0.5, 0.3), rate), tmp_path / name)
    output = clean(tmp_path / name).output
    assert (output.suffix, output.stat().st_size) == ((tmp_path / name).suffix, (tmp_path / name).stat().st_size)
    (before, found_rate), (after, _) = unhiss.read_audio(tmp_path / name), unhiss.read_audio(output)
    assert found_rate == rate and snr(before, after) > 6

"""Levelling, presets and the report."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.support import media, signals, sounds
from tests.support.signals import decibels
from unhiss import EnhanceOptions
from unhiss.audio.loudness import integrated_loudness
from unhiss.pipeline.findings import Events, Finding, within

RATE = 16_000
JOHN, LINDA = (signals.speech(RATE, 4, f"speech/{name}-1.flac") for name in ("john", "ljspeech"))


def enhanced(tmp_path, samples, name="out.wav", **options):
    source = signals.write(tmp_path / "in.wav", samples, RATE, "FLOAT")
    result = unhiss.enhance(source, tmp_path / name, model="fast", options=EnhanceOptions(**options), overwrite=True)
    return unhiss.read_audio(result.output)[0].squeeze(), result


def lufs(samples):
    return integrated_loudness([samples[:, None]], RATE, [1])


def test_a_podcast_has_even_voices_at_its_loudness(tmp_path):
    talk, parts = sounds.laid_out(RATE, JOHN, 0.3, LINDA / 10, 0.1, JOHN[: 2 * RATE], 0.3, LINDA[: 2 * RATE] / 10)
    samples, result = enhanced(tmp_path, talk + signals.hiss(len(talk), 3e-4), preset="podcast")
    assert np.ptp([lufs(samples[each]) for each in parts[::2]]) < 3
    loudness, peak = media.ebur128(result.output)
    assert (loudness, result.output_lufs) == pytest.approx((-16, loudness), abs=0.3)
    assert peak <= -1
    assert result.input_lufs == pytest.approx(media.ebur128(tmp_path / "in.wav")[0], abs=0.15)
    assert (result.model, result.settings) == ("fast", {"preset": "podcast", "level": True, "loudness": -16})


def test_levelling_lifts_no_pause_and_flattens_no_music(tmp_path):
    swell = sounds.tune(RATE, 6) * np.geomspace(0.2, 1.5, 6 * RATE, dtype=np.float32)
    talk, (music, _, loud, _, quiet, pause, _) = sounds.laid_out(RATE, swell, 1, JOHN, 1, LINDA / 8, 2, LINDA / 8)
    noisy = talk + signals.hiss(len(talk), 1e-4)
    samples, _ = enhanced(tmp_path, noisy, level=True, max_attenuation=0)
    np.testing.assert_allclose(samples[music], noisy[music], atol=1e-6)
    assert lufs(samples[quiet]) == pytest.approx(lufs(samples[loud]), abs=2)
    assert decibels(samples[pause][RATE // 2 : -RATE // 2]) < decibels(noisy[pause]) + 0.5


def test_microphones_are_levelled_to_each_other_and_their_bleed_is_not_lifted(tmp_path):
    first, (one, _, two) = sounds.laid_out(RATE, JOHN, 0.5, 4)
    second, _ = sounds.laid_out(RATE, 4, 0.5, LINDA)
    tracks = np.stack([first + second / 10, (second + first / 10) / 10], axis=1)
    samples, _ = enhanced(tmp_path, tracks, level=True, max_attenuation=0)
    assert lufs(samples[one, 0]) == pytest.approx(lufs(samples[two, 1]), abs=2)
    assert decibels(samples[one, 1]) < decibels(tracks[one, 1]) + 3


def test_a_stereo_image_is_kept(tmp_path):
    talk = np.r_[JOHN, LINDA / 6]
    samples, _ = enhanced(tmp_path, np.stack([talk, talk / 2], axis=1), level=True, max_attenuation=0)
    np.testing.assert_allclose(samples[:, 0], 2 * samples[:, 1], atol=1e-6)
    assert lufs(samples[: len(JOHN), 0]) == pytest.approx(lufs(samples[len(JOHN) :, 0]), abs=2)


def test_sound_tracks_are_levelled_to_each_other(tmp_path):
    one, two = (signals.write(tmp_path / f"{number}.wav", each) for number, each in enumerate((JOHN, LINDA / 10)))
    signals.ffmpeg("-i", one, "-i", two, "-map", 0, "-map", 1, "-c:a", "flac", tmp_path / "a.mka")
    unhiss.enhance(tmp_path / "a.mka", tmp_path / "b.mka", options=EnhanceOptions(level=True, max_attenuation=0))
    first, second = (lufs(media.Played.of(tmp_path / "b.mka", track).samples[:, 0]) for track in (0, 1))
    assert first == pytest.approx(second, abs=2)


def test_an_option_beside_a_preset_wins_even_when_stored():
    for given_options, level, loudness in [
        ({}, True, -16),
        ({"loudness": -19}, True, -19),
        ({"level": False, "loudness": "off"}, False, None),
    ]:
        options = EnhanceOptions(preset="podcast", **given_options)
        assert (options.level, options.loudness) == (level, loudness)
        assert EnhanceOptions(**json.loads(json.dumps(options.in_force))) == options
    with pytest.raises(ValueError, match="any of clipping, clicks, hum, room"):
        EnhanceOptions(leave="hum,hiss")


@pytest.mark.parametrize(("name", "picture", "written"), [("a.mp3", False, "b.flac"), ("a.mp4", True, "b.mov")])
def test_an_archive_is_lossless_and_keeps_its_level(tmp_path, name, picture, written):
    video = ["-f", "lavfi", "-i", "color=size=64x48:duration=4", "-c:v", "mpeg4"] if picture else []
    signals.ffmpeg("-i", signals.write(tmp_path / "a.wav", JOHN), *video, tmp_path / name)
    result = unhiss.enhance(
        tmp_path / name, tmp_path / f"b{name[1:]}", model="fast", options=EnhanceOptions(preset="archive")
    )
    assert result.output.name == written
    assert {each["codec_name"] for each in media.streams(result.output)} == (
        {"mpeg4", "pcm_s16le"} if picture else {"flac"}
    )
    assert result.output_lufs == pytest.approx(result.input_lufs, abs=0.3)


def test_the_noise_is_reported_as_it_is_in_the_result(tmp_path):
    _, plain = enhanced(tmp_path, signals.noisy() / 4, max_attenuation=10)
    _, louder = enhanced(tmp_path, signals.noisy() / 4, max_attenuation=10, loudness=-20)
    assert louder.gain_db > 10
    assert louder.output_noise_db == pytest.approx(plain.output_noise_db + louder.gain_db, abs=0.2)
    assert louder.noise_reduction_db == pytest.approx(plain.noise_reduction_db, abs=0.2)
    start, end, label = plain.labels().splitlines()[0].split("\t")
    assert (float(start), float(end), label[:15]) == (0, pytest.approx(plain.seconds, abs=0.01), "hum removed (50")


@given(starts=st.lists(st.integers(0, 9_000), max_size=30), cut=st.integers(0, 9_000))
def test_events_do_not_depend_on_where_chunks_end(starts, cut):
    findings = [Finding("clicks", each, each + 3, count=2) for each in starts] + [Finding("music", 2_000, 7_000)]
    whole, parts = Events(100), Events(100)
    whole.add(findings)
    parts.add(within(findings, 0, cut))
    parts.add(within(findings, cut, 10_000))
    assert parts.timed() == whole.timed()
    assert sum(each.count or 0 for each in parts.timed()) == 2 * len(starts)


def test_a_day_of_crackle_gives_a_bounded_list():
    events = Events(1)
    for start in range(0, 86_400, 5):
        events.add([Finding("clicks", start, start + 1, count=1)])
        assert len(events.findings) <= 4_001
    assert sum(each.count for each in events.timed()) == 17_280

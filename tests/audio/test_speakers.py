"""What each channel is for: layouts, surround mixes, wide recordings, loudness and offsets."""

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import unhiss
from tests.audio.test_formats import clean
from tests.support import signals
from tests.support.media import Played, ebur128, streams
from tests.support.signals import decibels, ffmpeg, snr, write
from unhiss import EnhanceOptions
from unhiss.audio.limiter import true_peaks
from unhiss.audio.loudness import integrated_loudness
from unhiss.audio.reader import probe
from unhiss.audio.speakers import loudness_weights

slow = pytest.mark.slow


def laid_out(path, samples, layout, rate=48_000):
    plain = write(path.with_name("plain.wav"), samples, rate, "FLOAT")
    ffmpeg("-i", plain, "-af", f"channelmap=channel_layout={layout}", "-c:a", "pcm_s24le", path)
    return path


def tones(channels):
    return 0.2 * np.sin(np.arange(24_000)[:, None] * 2 * np.pi * (400 + 130 * np.arange(channels)) / 48_000)


@pytest.mark.parametrize("suffix", [".m4a", ".opus", ".ogg", pytest.param(".flac", marks=slow)])
@pytest.mark.parametrize("channels", [6, *(pytest.param(each, marks=slow) for each in (3, 4, 5, 7, 8))])
def test_no_microphone_is_taken_for_a_subwoofer(tmp_path, suffix, channels):
    output = clean(write(tmp_path / "a.wav", tones(channels), 48_000), suffix=suffix).output
    after = unhiss.read_audio(output)[0]
    assert min(snr(tones(channels)[2_000:22_000, each], after[2_000:22_000, each]) for each in range(channels)) > 10
    assert (
        suffix == ".flac" or "LFE" not in probe(output).speakers
    )  # FLAC gives each count a layout, but loses nothing.


@pytest.mark.parametrize("suffix", [".m4a", ".opus", ".flac", ".wav"])
@pytest.mark.parametrize("layout", ["5.1(side)", *(pytest.param(each, marks=slow) for each in ("quad", "2.1", "7.1"))])
def test_a_stated_layout_crosses_to_another_format(tmp_path, suffix, layout):
    samples = tones({"5.1(side)": 6, "quad": 4, "2.1": 3, "7.1": 8}[layout])
    source = laid_out(tmp_path / "a.w64", samples, layout)
    speakers, result = probe(source).speakers, clean(source, suffix=suffix)
    if (layout, suffix) == ("2.1", ".opus"):
        assert result.notes == ["opus in ogg cannot name the speakers FL, FR, LFE"]
    else:
        assert streams(result.output)[0]["channel_layout"].split("(")[0] == layout.split("(")[0]
    full = [each for each, name in enumerate(speakers) if name != "LFE"]
    assert snr(samples[2_000:22_000, full], Played.of(result.output).samples[2_000:22_000, full]) > 10


@pytest.mark.parametrize(
    ("layout", "only", "cleaned"),
    [
        ("5.1", None, [2]),
        ("7.1", None, [2]),
        ("quad", None, range(4)),
        ("5.1", "all", range(6)),
        ("5.1", "1,5-6", [0, 4, 5]),
    ],
)
def test_a_surround_mix_has_its_dialogue_cleaned_and_the_rest_left_exact(tmp_path, layout, only, cleaned):
    channels = {"quad": 4, "5.1": 6, "7.1": 8}[layout]
    source = laid_out(tmp_path / "a.wav", signals.hiss((8_000, channels)), layout, 8_000)
    result = clean(source, EnhanceOptions(only_channels=only, max_attenuation=20))
    before, after = soundfile.read(source)[0], soundfile.read(result.output)[0]
    for channel in range(channels):
        if channel in cleaned:
            assert decibels(after[:, channel]) < decibels(before[:, channel]) - 6
        else:
            np.testing.assert_array_equal(after[:, channel], before[:, channel])
    assert any("only the centre" in note for note in result.notes) == (cleaned == [2])


@pytest.mark.parametrize("suffix", [".wav", ".opus", ".ogg"])
def test_channels_in_an_order_of_their_own_reach_their_speakers(tmp_path, suffix):
    film_order = (0x7C_0006).to_bytes(4) + bytes(8)  # Apple's MPEG_5_1_D: C L R Ls Rs LFE.
    plain = write(tmp_path / "plain.aiff", tones(6), 48_000).read_bytes()
    body = b"AIFFCHAN" + len(film_order).to_bytes(4) + film_order + plain[12:]
    (tmp_path / "a.aiff").write_bytes(b"FORM" + len(body).to_bytes(4) + body)
    after = Played.of(clean(tmp_path / "a.aiff", suffix=suffix).output).samples
    assert snr(tones(6)[2_000:22_000, [1, 2, 0, 3, 4]], after[2_000:22_000, [0, 1, 2, 4, 5]]) > 10


def test_a_channel_that_is_not_there_is_an_error():
    with pytest.raises(unhiss.InputError, match="there is no channel 3: the recording has 2"):
        unhiss.enhance_array(signals.hiss((999, 2)), 8_000, model="wiener", options=EnhanceOptions(only_channels=[3]))


@pytest.mark.parametrize(("channels", "suffix"), [(10, ".wav"), (64, ".wav"), (10, ".aiff"), (12, ".opus")])
def test_many_channels_are_all_cleaned(tmp_path, channels, suffix):
    source = write(tmp_path / "a.wav", signals.hiss((6_000, channels)), 8_000)
    after, _ = unhiss.read_audio(clean(source, EnhanceOptions(), suffix).output)
    assert after.shape == (6_000, channels)
    assert max(map(decibels, after.T)) < -46


def test_a_format_with_too_few_channels_says_which_have_enough(tmp_path):
    with pytest.raises(unhiss.InputError, match="flac cannot hold these 10 channels; choose opus or wav"):
        clean(write(tmp_path / "a.wav", signals.hiss((99, 10))), suffix=".flac")


def programme(channels, rate):
    """Speech that is loudest in the last channels, which are the surrounds. Its clicks peak between samples."""
    voice = signals.speech(rate, 4)
    for at in range(rate // 3, len(voice), rate):
        voice[at : at + 8] = 0.9 * np.array([1, 1, -1, -1, 1, 1, -1, -1])
    return np.stack([np.roll(voice, 999 * each) * (each + 1) / channels / 4 for each in range(channels)], axis=1)


@pytest.mark.parametrize(
    ("layout", "channels", "rate"),
    [("mono", 1, 8_000), ("stereo", 2, 44_100), ("5.1", 6, 48_000), ("quad", 4, 16_000), ("5.0(side)", 5, 16_000)],
)
def test_loudness_and_true_peak_agree_with_ffmpegs_meter(tmp_path, layout, channels, rate):
    source = laid_out(tmp_path / "a.wav", programme(channels, rate), layout, rate)
    samples, weights = unhiss.read_audio(source)[0], loudness_weights(probe(source).speakers, channels)
    measured = integrated_loudness([samples], rate, weights), 20 * np.log10(true_peaks(samples).max())
    assert measured == pytest.approx(ebur128(source), abs=0.2)
    result = clean(source, EnhanceOptions(loudness=-16, max_attenuation=0))
    assert ebur128(result.output) == pytest.approx((-16, -1.5), abs=0.2)
    assert result.notes == []


@pytest.mark.parametrize(
    ("suffix", "bit_rate"), [(".mp3", None), (".m4a", "64k"), (".opus", "24k"), pytest.param(".ogg", None, marks=slow)]
)
def test_a_lossy_encoder_has_room_under_the_true_peak(tmp_path, suffix, bit_rate):
    source = write(tmp_path / "a.wav", programme(1, 48_000), 48_000)
    lufs, peak = ebur128(
        clean(source, EnhanceOptions(loudness=-16, bit_rate=bit_rate, max_attenuation=0), suffix).output
    )
    assert lufs == pytest.approx(-16, abs=0.3)
    assert peak <= -1


@given(offset=st.floats(-0.5, 0.5), rate=st.sampled_from([8_000, 11_025, 16_000]))
@settings(max_examples=6)
def test_an_offset_makes_no_difference_and_silence_stays_silent(offset, rate):
    quiet, silence = signals.noisy(rate, 2) / 30, np.zeros(rate // 3, np.float32)
    plain, lifted = (
        unhiss.enhance_array(np.r_[each, silence, each], rate, model="wiener")
        for each in (quiet, quiet + np.float32(offset))
    )
    assert snr(plain, lifted) > 30
    assert not lifted[len(quiet) : -len(quiet)].any()

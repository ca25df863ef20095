"""Channels, controls, limits and safety of the audio path."""

import re
import subprocess
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.support import signals
from tests.support.models import model_of
from tests.support.processes import program
from tests.support.signals import decibels, snr, write
from unhiss import EnhanceOptions
from unhiss.audio.blocks import with_context
from unhiss.audio.info import AudioInfo
from unhiss.audio.stft import frame_size, istft, stft
from unhiss.base.settings import Limits
from unhiss.pipeline import runner
from unhiss.pipeline.plan import plan_stages

rates = st.sampled_from([8_000, 11_025, 22_050, 44_100, 48_000, 96_000, 192_000]) | st.integers(8_000, 192_000)


def clean(samples, rate=16_000, model=None, **options):
    return unhiss.enhance_array(samples, rate, model=model, options=EnhanceOptions(**options))


@given(length=st.integers(1, 5_000), rate=rates, window=st.sampled_from(["sqrt-hann", "hann"]))
def test_the_transform_is_undone_exactly(length, rate, window):
    signal, size = signals.hiss((2, length), 0.3), frame_size(0.032, rate)
    assert size / rate == pytest.approx(0.032, rel=0.03)
    np.testing.assert_allclose(istft(stft(signal, size, window), length, window), signal, atol=2e-6)


@given(cuts=st.lists(st.integers(0, 300)), size=st.integers(1, 120), margin=st.integers(0, 150), lead=st.floats(0, 1))
def test_chunks_cover_a_stream_once_each_with_its_context(cuts, size, margin, lead):
    stream, position = np.arange(300.0), int(lead * margin)
    for window, keep in with_context(np.split(stream, sorted(cuts)), size, margin, position):
        end = position + keep.stop - keep.start
        np.testing.assert_array_equal(window[keep], stream[position:end])
        np.testing.assert_array_equal(window, stream[max(0, position - margin) : end + margin])
        position = end
    assert position == 300


@given(length=st.integers(1, 70_000), rate=rates, channels=st.integers(1, 8), name=st.sampled_from(["a.wav", "a.flac"]))
def test_any_length_rate_and_channel_count_comes_back(tmp_path_factory, length, rate, channels, name):
    folder, samples = tmp_path_factory.mktemp("any"), signals.hiss((length // channels + 1, channels), 0.05)
    result = unhiss.enhance(write(folder / "in.wav", samples, rate), folder / name, noise_output=folder / f"n{name}")
    (speech, speech_rate), (noise, _) = (unhiss.read_audio(path) for path in (result.output, result.noise_output))
    assert (speech.shape, speech_rate) == (samples.shape, rate)
    np.testing.assert_allclose(speech + noise, samples, atol=1e-4)


@given(seconds=st.floats(0.7, 4), past_the_edge=st.integers(-2, 2), threads=st.integers(1, 3))
def test_chunk_edges_fall_anywhere_without_a_trace(seconds, past_the_edge, threads):
    voice = signals.noisy(8_000, 9)
    samples = np.c_[voice, np.r_[0.5 * voice[:36_000], voice[:36_000][::-1]]][: 256 * 280 + past_the_edge]
    model = model_of("nmf").with_settings(iterations=3)
    whole = clean(samples, 8_000, model)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "CHUNK_SECONDS", seconds)
        stages, _ = plan_stages(EnhanceOptions(), model, AudioInfo("RAW", "FLOAT", 8_000, 2, None), "cpu")
        chunked = runner.Runner(stages, 8_000, 2, threads=threads)
        assert snr(whole, np.concatenate(list(chunked.run(np.array_split(samples, 7))))) > 60


def test_memory_does_not_grow_with_length(tmp_path, monkeypatch):
    def peak(seconds):
        source = write(tmp_path / f"{seconds}.wav", signals.noisy(8_000, seconds), 8_000)
        tracemalloc.start()
        unhiss.enhance(source, tmp_path / f"{seconds}.flac", model=model, options=EnhanceOptions(loudness=-20))
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    model = model_of("nmf").with_settings(iterations=1)
    monkeypatch.setattr(runner, "CHUNK_SECONDS", 10)
    peak(1)  # Imports.
    assert peak(400) < 1.1 * peak(60)


class TestChannels:
    voice = signals.speech(seconds=6)
    other = signals.speech(seconds=6, name="speech/ljspeech-1.flac")

    def with_hiss(self, *channels):
        return np.stack(channels, axis=1) + signals.hiss((len(self.voice), len(channels)), 0.006)

    def test_a_stereo_image_stays_where_it_is(self):
        def sway(result):
            """How far the balance strays from frame to frame while someone speaks, in dB."""
            left, right = (np.sum(each.reshape(-1, 500) * self.voice.reshape(-1, 500), axis=1) for each in result.T)
            loud = left > 0.05 * left.max()
            return np.abs(20 * np.log10(right[loud] / left[loud] / 0.2)).mean()

        panned = self.with_hiss(self.voice, 0.2 * self.voice)
        assert sway(clean(panned)) < sway(panned) + 0.1
        assert sway(clean(panned)) < 0.7 * sway(clean(panned, channels="independent"))

    def test_two_callers_are_cleaned_as_if_each_were_alone(self):
        call = self.with_hiss(self.voice, 0.3 * self.other)
        alone = np.stack([clean(channel) for channel in call.T], axis=1)
        assert snr(alone, clean(call, channels="independent")) > 60
        assert snr(alone, clean(call)) > 40
        assert snr(alone, clean(call, channels="linked")) < 30

    @pytest.mark.parametrize("mode", ["auto", "linked"])
    def test_opposite_phases_do_not_cancel(self, mode):
        noisy = signals.noisy(seconds=4)
        assert snr(np.c_[clean(noisy), -clean(noisy)], clean(np.c_[noisy, -noisy], channels=mode)) > 60

    def test_a_silent_channel_stays_silent(self):
        noisy = signals.noisy(seconds=4)
        result = clean(np.c_[np.zeros_like(noisy), noisy])
        assert not result[:, 0].any()
        assert snr(clean(noisy), result[:, 1]) > 60


@pytest.mark.parametrize("model", [None, "wiener"])
@pytest.mark.parametrize("name", ["speech/ljspeech-2.flac", "speech/john-2.flac"])
def test_a_much_softer_speaker_loses_under_one_decibel(model, name):
    loud, soft = signals.speech(), 10 ** (-25 / 20) * signals.speech(name=name)
    result = clean(np.r_[loud, soft, loud], model=model)
    assert abs(decibels(result[len(loud) : -len(loud)]) - decibels(soft)) < 1


def test_the_band_above_the_models_is_kept_in_speech_and_cleaned_in_pauses():
    def upper(samples):
        return np.abs(stft(samples, 1536))[:, 300:700]

    def falling_treble(samples):
        khz = np.fft.rfftfreq(len(samples), 1 / 48)
        return np.fft.irfft(np.fft.rfft(samples) * (khz > 7.7) * (7.7 / np.maximum(khz, 7.7)) ** 2, len(samples))

    # Hiss in step with the voice's top band stands for the upper part of its consonants.
    voice = signals.speech(48_000)
    top = np.abs(stft(voice, 1536))[:, 150:230].mean(axis=1)
    voice += falling_treble(signals.hiss(len(voice), 20)) * np.interp(np.arange(len(voice)) / 768, range(len(top)), top)
    noisy = voice + signals.hiss(len(voice), 0.002)
    result, hissing = clean(noisy, 48_000, model=None), top > 0.3 * top.max()
    assert decibels(upper(result)[hissing]) > decibels(upper(voice)[hissing]) - 2
    assert decibels(upper(result)[2:18]) < decibels(upper(noisy)[2:18]) - 10


@pytest.mark.parametrize("limit", [3, 12])
def test_max_attenuation_blends_the_input_back_in(limit):
    noisy, share = signals.noisy(seconds=2), 10 ** (-limit / 20)
    assert snr(share * noisy + (1 - share) * clean(noisy), clean(noisy, max_attenuation=limit)) > 100


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.m4a"])
def test_a_range_is_that_part_of_the_whole_result(tmp_path, name):
    signals.ffmpeg("-i", write(tmp_path / "source.wav", signals.noisy(seconds=25)), tmp_path / name)
    whole, _ = unhiss.read_audio(unhiss.enhance(tmp_path / name, tmp_path / "whole.wav").output)
    for text, part in [("19.25:21", slice(308_000, 336_000)), (":0.5", slice(8_000)), ("24:", slice(384_000, None))]:
        result = unhiss.enhance(
            tmp_path / name, tmp_path / "part.wav", options=EnhanceOptions(range=text), overwrite=True
        )
        assert snr(whole[part], unhiss.read_audio(result.output)[0]) > 35
    for text in ("25.5:26", "99:"):
        with pytest.raises(unhiss.InputError, match="starts after"):
            unhiss.enhance(tmp_path / name, tmp_path / "late.wav", options=EnhanceOptions(range=text))


@pytest.mark.parametrize(("lufs", "rate", "channels"), [(-23, 48_000, 2), (-14, 16_000, 1)])
def test_loudness_reaches_its_target_by_ffmpegs_meter(tmp_path, lufs, rate, channels):
    source = write(tmp_path / "a.wav", np.tile(signals.noisy(rate)[:, None] / 10, channels), rate)
    result = unhiss.enhance(source, tmp_path / "out.wav", options=EnhanceOptions(loudness=lufs))
    meter = [program("ffmpeg"), "-i", result.output, "-af", "ebur128", "-f", "null", "-"]
    measured = re.findall(r"I: +(\S+) LUFS", subprocess.run(meter, capture_output=True, text=True).stderr)[-1]
    assert float(measured) == pytest.approx(lufs, abs=0.4)
    assert np.abs(soundfile.read(result.output)[0]).max() < 0.85
    assert result.notes == []


def test_the_input_and_existing_files_are_never_replaced(tmp_path):
    source, existing = write(tmp_path / "a.wav", signals.hiss(100)), write(tmp_path / "b.wav", [0.5])
    (tmp_path / "link.wav").symlink_to(source)
    before = source.read_bytes(), existing.read_bytes()
    for output, overwrite, cause in [
        (source, True, "replace the input"),
        ("link.wav", True, "replace"),
        (existing, False, "exists"),
    ]:
        with pytest.raises(unhiss.InputError, match=cause):
            unhiss.enhance(source, tmp_path / output, overwrite=overwrite)
    assert (source.read_bytes(), existing.read_bytes()) == before


@pytest.mark.parametrize("name", ["out.wav", "out.ogg", "out.m4a"])
def test_a_failure_part_way_leaves_the_old_output_and_nothing_else(tmp_path, monkeypatch, name):
    monkeypatch.setattr(runner, "CHUNK_SECONDS", 1)
    source = write(tmp_path / "a.wav", np.r_[signals.noisy(seconds=14), np.inf], subtype="FLOAT")
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(unhiss.InputError, match=r"a\.wav: a sample at 14\.000 s is NaN, infinite"):
        unhiss.enhance(source, tmp_path / name, overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", name]
    assert (tmp_path / name).read_bytes() == b"old"


@pytest.mark.parametrize(
    ("shape", "rate", "limits", "cause"),
    [
        ((100, 65), 16_000, {}, "65 channels; the limit is 64"),
        (100, 384_000, {}, "384000 Hz"),
        (16_000, 16_000, {"max_file_bytes": 1_000}, "the limit is 1,000"),
        (80_000, 16_000, {"max_hours": 0.001}, "longer than the limit"),
    ],
)
def test_input_past_a_limit_is_refused_before_any_work(tmp_path, shape, rate, limits, cause):
    source = write(tmp_path / "a.wav", signals.hiss(shape), rate)
    with pytest.raises(unhiss.InputError, match=cause):
        unhiss.enhance(source, tmp_path / "out" / "a.wav", limits=Limits(**limits))
    assert not (tmp_path / "out").exists()

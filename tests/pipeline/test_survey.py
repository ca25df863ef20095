"""Inspecting, passing clean files through, and cleaning in pieces."""

import json
from contextlib import nullcontext

import numpy as np
import pytest
import soxr

import unhiss
from tests.support import signals, sounds
from tests.support.signals import snr
from unhiss import EnhanceOptions
from unhiss.pipeline import runner
from unhiss.pipeline.files import OutputName, enhance_file
from unhiss.pipeline.pieces import CleanedPieces
from unhiss.pipeline.splitting import clean_piece, plan_pieces


def inspected(tmp_path, samples, rate=16_000):
    return unhiss.inspect(signals.write(tmp_path / "a.wav", samples, rate, "FLOAT"))


@pytest.mark.parametrize(("snr_db", "level"), [(0, 1), (8, 0.01), (16, 3), (30, 0.2)])
def test_the_snr_follows_the_truth_at_any_level(tmp_path, snr_db, level):
    speech = signals.speech(8_000, 5)
    noisy = speech + signals.hiss(len(speech), speech.std() * 10 ** (-snr_db / 20))
    assert inspected(tmp_path, noisy * level, 8_000).snr_db == pytest.approx(snr_db, abs=2 + snr_db / 10)


def test_each_fault_is_measured(tmp_path):
    speech = signals.speech(16_000, 4)
    clean = inspected(tmp_path, np.r_[speech, signals.hiss(len(speech), 1e-4)])
    assert (clean.hum_hz, clean.clipping_share, clean.seconds, clean.codec) == (None, 0, 8, "float")
    spoken = np.mean(speech.reshape(-1, 1_000).std(axis=1) > 0.08 * speech.std())
    assert clean.speech_share == pytest.approx(spoken / 2, abs=0.06)
    assert inspected(tmp_path, speech + signals.hiss(len(speech), 0.015)).speech_share == pytest.approx(
        spoken, abs=0.12
    )
    assert inspected(tmp_path, sounds.clipped(speech)).clipping_share == pytest.approx(0.03, abs=0.005)
    assert inspected(tmp_path, speech + sounds.sines(16_000, 4, 60, 120, 180, level=0.01)).hum_hz == pytest.approx(
        60, abs=0.2
    )
    telephone = soxr.resample(signals.noisy(8_000, 4), 8_000, 48_000)
    assert inspected(tmp_path, telephone, 48_000).bandwidth_hz == pytest.approx(3_900, abs=300)
    room = np.r_[1, signals.hiss(9_000, 0.04) * np.geomspace(1, 1e-3, 9_000)]
    assert inspected(tmp_path, np.convolve(speech, room)).reverberation_db > clean.reverberation_db + 10
    music = inspected(tmp_path, sounds.tune(16_000, 4))
    assert (music.snr_db, music.music_share) == (None, pytest.approx(1, abs=0.05))


@pytest.mark.parametrize("samples", [np.zeros(16_000), np.full(1, 0.5), signals.hiss((300, 3))])
def test_silence_and_scraps_have_no_snr(tmp_path, samples):
    found = inspected(tmp_path, samples)
    assert (found.snr_db, found.speech_share) == (None, 0)
    json.dumps(found.model_dump(), allow_nan=False)


def test_a_clean_enough_file_comes_through_byte_for_byte(tmp_path):
    for name, samples in (("clean", signals.speech(16_000, 3)), ("noisy", signals.noisy(16_000, 3))):
        source, output = tmp_path / f"{name}.mp3", tmp_path / f"{name}-out.mp3"
        signals.ffmpeg("-i", signals.write(tmp_path / "a.wav", samples), source)
        result = unhiss.enhance(source, output, model="wiener", options=EnhanceOptions(skip_above_snr=20))
        assert result.untouched == (output.read_bytes() == source.read_bytes()) == (name == "clean")
        assert result.seconds == 3


def test_pieces_give_the_very_samples_of_one_run_even_in_8_bits(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "CHUNK_SECONDS", 11)
    source, options = signals.write(tmp_path / "a.wav", signals.noisy(8_000, 71), 8_000), EnhanceOptions()
    plan = plan_pieces(source, options, seconds=25)
    for index in range(len(plan.pieces)):
        clean_piece(source, plan, index, tmp_path / str(index), "fast", options)
    pieces = CleanedPieces(plan, lambda index: nullcontext(tmp_path / str(index)))
    joined = enhance_file(source, [OutputName(tmp_path / "joined.wav")], "wiener", options, True, pieces=pieces)
    assert len(plan.pieces) == 3
    assert joined.output.read_bytes() == unhiss.enhance(source, tmp_path / "b.wav", model="fast").output.read_bytes()


@pytest.mark.parametrize("suffix", ["wav", "mp3"])
def test_pieces_join_to_the_result_of_one_run_even_if_one_is_wrong(tmp_path, suffix):
    programme, _ = sounds.laid_out(8_000, signals.noisy(8_000, 9), sounds.tune(8_000, 6), signals.noisy(8_000, 9))
    source, options = tmp_path / f"a.{suffix}", EnhanceOptions(preset="podcast", format="wav")
    signals.ffmpeg("-i", signals.write(tmp_path / "raw.wav", programme, 8_000), source)
    assert plan_pieces(source, options) is None
    plan = plan_pieces(source, options, seconds=10)
    for index in range(len(plan.pieces)):
        clean_piece(source, plan, index, tmp_path / str(index), "wiener", options)

    def run(model, order=None):
        pieces = order and CleanedPieces(plan, lambda index: nullcontext(tmp_path / order[index]))
        result = enhance_file(source, [OutputName(tmp_path / "b.wav")], model, options, True, pieces=pieces)
        return unhiss.read_audio(result.output)[0], [each.kind for each in result.events]

    whole, events = run("wiener")
    # Another model shows that the pieces were used. A piece in the wrong place stands for a seek that missed.
    for joined, joined_events in (run("general-nmf", "012"), run("wiener", "022")):
        assert snr(whole, joined) > 40
        assert joined_events == events

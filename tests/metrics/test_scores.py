import importlib
import sys
from unittest.mock import Mock

import numpy as np
import pesq
import pystoi
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from mir_eval.separation import bss_eval_sources
from scipy.signal import lfilter

import unhiss
from tests.support import signals
from tests.support.signals import write
from unhiss.metrics.dnsmos import add_dnsmos
from unhiss.metrics.intelligibility import Intelligibility
from unhiss.metrics.quality import raw_from_lqo
from unhiss.metrics.report import METRICS, TOP_BAND, Scores, means

QUICK = ("stoi", "sdr", "si_sdr")


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_scores_equal_those_of_the_reference_packages():
    clean, noisy = signals.speech(seconds=3).astype(float), signals.noisy(seconds=3).astype(float)
    estimate = lfilter([1, 0.3], 1, 0.6 * clean + 0.4 * noisy) + signals.hiss(len(clean), 0.005)
    result = unhiss.evaluate_arrays(clean, estimate, noisy, rate=16_000)
    sdr, sir, sar, _ = bss_eval_sources(np.stack([clean, noisy - clean]), np.stack([estimate, noisy]), False)
    correlation = np.corrcoef(clean, estimate)[0, 1] ** 2
    expected = {
        "pesq_nb": pesq.pesq(16_000, clean, estimate, "nb"),
        "pesq_wb": pesq.pesq(16_000, clean, estimate, "wb"),
        "stoi": pystoi.stoi(clean, estimate, 16_000),
        "estoi": pystoi.stoi(clean, estimate, 16_000, extended=True),
        "sdr": sdr[0],
        "sir": sir[0],
        "sar": sar[0],
        "si_sdr": 10 * np.log10(correlation / (1 - correlation)),
    }
    assert {name: getattr(result.output, name) for name in expected} == pytest.approx(expected, abs=1e-3)
    assert 0.999 + 4 / (1 + np.exp(4.6607 - 1.4945 * result.output.pesq_raw)) == pytest.approx(expected["pesq_nb"])
    assert result.input.si_sdr == pytest.approx(signals.snr(clean, noisy), abs=0.1)
    assert (result.notes, result.output.missing) == ([], {})


@given(
    rate=st.sampled_from([8_000, 16_000]),
    length=st.integers(24_000, 32_000),
    noise=st.floats(1e-4, 0.3),
    level=st.floats(1e-3, 10),
    pause=st.integers(0, 4_000),
)
def test_stoi_and_estoi_equal_pystois(rate, length, noise, level, pause):
    clean = signals.speech(rate, length / rate).astype(float)
    clean[12_000 : 12_000 + pause] = 0
    estimate = level * (clean + signals.hiss(length, noise))
    ours = Intelligibility(clean, estimate, rate)
    assert ours.stoi() == pytest.approx(pystoi.stoi(clean, estimate, rate), abs=1e-9)
    assert ours.estoi() == pytest.approx(pystoi.stoi(clean, estimate, rate, extended=True), abs=1e-9)


def test_the_best_raw_pesq_is_four_and_a_half():
    clean = signals.speech(8_000, 3)
    assert raw_from_lqo(pesq.pesq(8_000, clean, clean, "nb")) == pytest.approx(4.5, abs=0.001)


@pytest.mark.parametrize(
    ("clean", "estimate", "rate", "name", "reason"),
    [
        (signals.speech(8_000, 2), signals.noisy(8_000, 2), 8_000, "pesq_wb", "16 kHz"),
        (signals.speech(seconds=2), signals.noisy(seconds=2), 16_000, "sir", "noisy recording"),
        (signals.speech()[9_000:12_000], signals.noisy()[9_000:12_000], 16_000, "stoi", "0.4 s"),
        (signals.speech()[9_000:12_000], signals.noisy()[9_000:12_000], 16_000, "pesq_raw", "quarter of a second"),
        (signals.hiss(100), signals.hiss(100, seed=1), 16_000, "sdr", "samples"),
        (np.zeros(16_000), signals.hiss(16_000), 16_000, "si_sdr", "reference is silent"),
        (signals.speech(seconds=2), np.zeros(32_000), 16_000, "pesq_wb", "recording is silent"),
    ],
)
def test_a_score_that_cannot_be_had_is_null_with_a_reason(clean, estimate, rate, name, reason):
    scores = unhiss.evaluate_arrays(clean, estimate, rate=rate).output
    assert reason in scores.missing[name]
    assert scores.missing.keys() == {each for each in METRICS if getattr(scores, each) is None}


def test_without_the_pesq_package_the_other_scores_remain(monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    scores = unhiss.evaluate_arrays(signals.speech(seconds=2), signals.noisy(seconds=2), rate=16_000).output
    assert "not installed" in scores.missing["pesq_raw"]
    assert scores.stoi > 0.5


def test_means_leave_missing_scores_out_and_count_them():
    summary = means([Scores(stoi=0.5, sdr=3), Scores(stoi=0.7), Scores()])
    assert summary["stoi"].model_dump() == {"mean": pytest.approx(0.6), "scored": 2, "missing": 1}
    assert summary["sar"].model_dump() == {"mean": None, "scored": 0, "missing": 3}


def test_a_recording_too_long_for_pesq_is_scored_in_segments():
    short, long = (
        unhiss.evaluate_arrays(
            signals.speech(8_000, s), signals.noisy(8_000, s), rate=8_000, metrics=["pesq_nb", *QUICK]
        )
        for s in (15.5, 200)
    )
    assert long.output.values() == pytest.approx(short.output.values(), abs=0.15, rel=0.02)
    assert long.notes == ["scored in segments of 15 s"]


@pytest.mark.parametrize(
    ("change", "rate", "note"),
    [
        (lambda x: x, 44_100, "the reference has 16000 Hz and the output 44100 Hz"),
        (lambda x: np.r_[x, np.zeros(8)], 16_000, "the output is 0.5 ms longer"),
        (lambda x: x[:-160], 16_000, "the output is 10.0 ms shorter"),
        (lambda x: np.r_[np.zeros(480), x], 16_000, "the output is 30.0 ms later"),
        (lambda x: x[3:], 16_000, "the output is 0.2 ms earlier"),
    ],
)
def test_a_mismatch_is_flagged_and_does_not_spoil_the_scores(tmp_path, change, rate, note):
    clean = signals.EXAMPLES / "clean.flac"
    expected = unhiss.evaluate(clean, signals.EXAMPLES / "noisy.flac", metrics=QUICK).output
    result = unhiss.evaluate(clean, write(tmp_path / "a.wav", change(signals.noisy(rate)), rate), metrics=QUICK)
    assert any(note in each for each in result.notes)
    assert result.output.si_sdr == pytest.approx(expected.si_sdr, abs=0.15)


def test_the_noise_level_is_that_of_the_pauses(tmp_path):
    samples = np.r_[np.zeros(200_000), signals.speech() + signals.hiss(len(signals.speech()), 10 ** (-50 / 20))]
    result = unhiss.enhance(write(tmp_path / "in.wav", samples), tmp_path / "out.wav")
    assert result.input_noise_db == pytest.approx(-50, abs=1)
    assert result.output_noise_db < -60


@pytest.mark.parametrize("make", [signals.speech, signals.noisy])
def test_dnsmos_agrees_with_its_authors_code(make, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "librosa", Mock())  # Only their other model, P.808, needs it.
    reference = importlib.import_module("speechmos.dnsmos")
    monkeypatch.setattr(reference.DNSMOS, "audio_melspec", lambda *_, **__: np.zeros((900, 120)))
    samples, scores = make(seconds=9.01), Scores()
    add_dnsmos(scores, signals.write(tmp_path / "a.wav", samples / 3, subtype="FLOAT"))
    expected = reference.run(samples * 0.05 / np.sqrt(np.mean(samples**2)), 16_000)
    for name in ("ovrl", "sig", "bak"):
        assert getattr(scores, f"dnsmos_{name}") == pytest.approx(expected[f"{name}_mos"], abs=1e-3)


@pytest.mark.parametrize("metrics", [["pesq"], "stoi"])
def test_an_unknown_metric_is_refused_with_the_known_ones(metrics):
    with pytest.raises(unhiss.UsageError, match="a list from pesq_raw, pesq_nb"):
        unhiss.evaluate_arrays(signals.speech(), signals.noisy(), rate=16_000, metrics=metrics)


@pytest.mark.parametrize(
    ("rate", "expected"), [(16_000, (4.94, 3.9765, 4.2013, 12.6684)), (8_000, (5.0, 4.2257, 4.606, 12.7915))]
)
def test_composite_scores_equal_those_of_pysepm(rate, expected):
    """The values are from pysepm-evo 0.1.1, a port of Loizou's program, which does not install beside today's scipy."""
    clean = signals.speech(rate) + signals.hiss(len(signals.speech(rate)), 0.001)
    estimate = 0.85 * clean + 0.1 * signals.noisy(rate)
    scores = unhiss.evaluate_arrays(clean, estimate, rate=rate, metrics=["csig", "cbak", "covl", "seg_snr"]).output
    assert (scores.csig, scores.cbak, scores.covl, scores.seg_snr) == pytest.approx(expected, abs=0.002)


def test_composite_scores_bear_digital_silence_on_either_side():
    clean, gated = signals.speech(seconds=3), signals.speech(seconds=3)
    clean[:8_000] = gated[20_000:30_000] = 0
    assert 1 <= unhiss.evaluate_arrays(clean, gated, rate=16_000, metrics=["csig"]).output.csig < 5


def test_the_top_band_tells_noise_that_is_left_from_speech_that_is_lost(tmp_path):
    clean = signals.hiss(48_000, 0.05)

    def scores(estimate, rate=48_000, **options):
        files = (
            write(tmp_path / "clean.wav", clean, 48_000, "FLOAT"),
            write(tmp_path / "out.wav", estimate, rate, "FLOAT"),
        )
        found = unhiss.evaluate(*files, metrics=TOP_BAND, **options).output
        return found.top_left_db, found.top_lost_db

    assert scores(2 * clean) == pytest.approx((6.02, 0), abs=0.01)
    assert scores(np.r_[np.zeros(480), clean / 2]) == pytest.approx((0, 6.02), abs=0.01)
    assert scores(soxr.resample(clean, 48_000, 16_000), 16_000)[1] > 35
    assert unhiss.evaluate_arrays(clean[:9_000], clean[:9_000], rate=48_000).output.top_left_db == 0
    narrow = unhiss.evaluate_arrays(clean, clean, rate=16_000, metrics=TOP_BAND).output
    assert "22050 Hz or more" in narrow.missing["top_lost_db"]


def test_scores_whose_extra_is_missing_say_so(monkeypatch):
    for name in ("distillmos", "jiwer"):
        monkeypatch.setitem(sys.modules, name, None)
    sound = signals.noisy(seconds=1)
    scores = unhiss.evaluate_arrays(None, sound, rate=16_000, metrics=["distill_mos", "wer"], transcript="a").output
    assert scores.missing == {
        "distill_mos": "the distill-mos extra is not installed",
        "wer": "the wer extra is not installed",
    }

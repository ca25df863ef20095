"""Every kind of file comes back as the same kind, with the same length and timing."""

import numpy as np
import pytest
import soundfile
from hypothesis import example, given, settings
from hypothesis import strategies as st

import unhiss
from tests.support import signals
from tests.support.media import ffprobe
from tests.support.signals import ffmpeg, snr, write
from unhiss import EnhanceOptions
from unhiss.audio import iff
from unhiss.metrics.alignment import find_lag

UNTOUCHED = EnhanceOptions(max_attenuation=0)


def stereo(rate, seconds=1.503):
    return np.c_[signals.noisy(rate, seconds), 0.5 * signals.noisy(rate, seconds)]


def decoded(path, channels=2):
    return np.frombuffer(ffmpeg("-i", path, "-map", "0:a:0", "-f", "f64le", "-"), "<f8").reshape(-1, channels)


def described(path):
    fields = "format=format_name:stream=codec_name,sample_rate,channels,channel_layout,bits_per_raw_sample"
    return ffprobe(path, "-show_entries", fields)


def encoded(tmp_path, name, *arguments, rate=48_000, samples=None):
    samples = stereo(rate) if samples is None else samples
    ffmpeg("-i", write(tmp_path / "source.wav", samples, rate, "DOUBLE"), *arguments, tmp_path / name)
    return tmp_path / name


def clean(source, options=UNTOUCHED, suffix=None):
    return unhiss.enhance(source, source.with_name("out" + (suffix or source.suffix)), options=options, model="wiener")


@pytest.mark.parametrize(
    ("container", "subtype", "endian"),
    [
        *(
            ("WAV", each, "FILE")
            for each in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")
        ),
        *((each, "PCM_24", "FILE") for each in ("WAVEX", "RF64", "W64", "AIFF", "CAF", "FLAC", "AU")),
        *(("WAV", each, "BIG") for each in ("PCM_16", "FLOAT")),
        ("AIFF", "PCM_S8", "FILE"),
        ("AIFF", "FLOAT", "FILE"),
        ("AIFF", "PCM_16", "LITTLE"),
        ("NIST", "PCM_16", "BIG"),
        ("NIST", "ULAW", "FILE"),
        ("FLAC", "PCM_16", "FILE"),
        ("FLAC", "PCM_S8", "FILE"),
    ],
)
def test_lossless_formats_return_their_very_samples_at_zero_attenuation(tmp_path, container, subtype, endian):
    samples = stereo(22_050).astype(float) * (1 + 1e-9)
    source = write(tmp_path / "misleading.mp3", samples, 22_050, subtype, format=container, endian=endian)
    result = clean(source)
    before, after = (soundfile.SoundFile(path.open("rb")) for path in (source, result.output))
    assert (after.format, after.subtype, after.endian, after.samplerate) == (container, subtype, before.endian, 22_050)
    np.testing.assert_array_equal(before.read(), after.read())
    assert result.notes == []


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("a.wav", "-c:a pcm_s64le"),
        ("a.m4a", "-c:a alac -sample_fmt s16p"),
        ("a.m4a", "-c:a alac -sample_fmt s32p"),
        ("a.wv", "-sample_fmt s16p"),
        ("a.ogg", "-c:a flac -sample_fmt s16"),
        ("a.mov", "-c:a pcm_s24le"),
    ],
)
def test_lossless_formats_of_ffmpeg_do_too(tmp_path, name, arguments):
    source = encoded(tmp_path, name, *arguments.split())
    output = clean(source).output
    assert described(output) == described(source)
    np.testing.assert_allclose(decoded(output), decoded(source), atol=1e-15, rtol=0)


@pytest.mark.parametrize(
    ("name", "arguments", "rate", "frame"),
    [
        ("a.mp3", "-b:a 128k", 44_100, 0),
        ("a.mp3", "-q:a 4 -write_xing 0", 44_100, 1152),
        ("a.mp3", "-b:a 32k", 8_000, 0),
        ("a.mp2", "", 48_000, 1152),
        ("a.m4a", "", 44_100, 1024),
        ("a.aac", "", 48_000, 1024),
        ("a.ac3", "", 48_000, 1536),
        ("a.opus", "", 48_000, 0),
        ("a.opus", "", 16_000, 3),
        ("a.ogg", "-c:a libvorbis", 44_100, 1024),
        ("a.webm", "-c:a libopus", 48_000, 960),
        ("a.webm", "-c:a libopus", 16_000, 3),
        ("a.webm", "-c:a libvorbis", 48_000, 1024),
        ("a.wav", "-c:a adpcm_ima_wav", 8_000, 505),
        ("a.wav", "-c:a adpcm_ms", 22_050, 2036),
    ],
)
def test_lossy_formats_keep_their_codec_and_timing(tmp_path, name, arguments, rate, frame):
    source = encoded(tmp_path, name, *arguments.split(), rate=rate)
    result = clean(source)
    before, after = decoded(source), decoded(result.output)
    assert described(result.output) == described(source)
    assert unhiss.read_audio(result.output)[1] == rate
    assert abs(len(after) - len(before)) <= frame
    assert find_lag(before, after, rate) == 0
    assert snr(before[: len(after)], after[: len(before)]) > 10
    assert result.notes == []


@given(
    rate=st.sampled_from([8_000, 22_050, 32_000, 44_100, 48_000]),
    kilobits=st.sampled_from([64, 112, 128, 160]),
    length=st.integers(3_000, 90_000),
)
@example(rate=44_100, kilobits=128, length=66_282)
@settings(max_examples=8)
def test_mp3_keeps_its_exact_start_and_length(tmp_path_factory, rate, kilobits, length):
    samples = stereo(rate, length / rate)
    source = encoded(tmp_path_factory.mktemp("mp3"), "a.mp3", "-b:a", f"{kilobits}k", rate=rate, samples=samples)
    before, after = decoded(source), decoded(clean(source).output)
    assert len(after) == len(before)
    assert snr(before, after) > 10


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.m4a", "a.opus", "a.ogg"])
def test_six_channels_stay_in_their_places(tmp_path, name):
    tones = 0.2 * np.sin(np.arange(24_000)[:, None] * 2 * np.pi * np.array([300, 500, 700, 60, 1100, 1300]) / 48_000)
    source = encoded(tmp_path, name, samples=tones)
    output = clean(source).output
    assert described(output) == described(source)
    assert snr(tones[2_000:22_000], decoded(output, 6)[2_000:22_000]) > 10


def test_a_format_that_cannot_be_written_well_becomes_flac(tmp_path):
    source = encoded(tmp_path, "a.wma")
    result = clean(source)
    assert result.output == tmp_path / "out.flac"
    assert result.notes == ["wmav2 in asf cannot be written well, so the result is FLAC"]
    assert snr(decoded(source), decoded(result.output)) > 60


@pytest.mark.parametrize("suffix", [".flac", ".aiff", ".mp3", ".m4a", ".aac", ".opus", ".ogg", ".webm"])
def test_the_extension_of_the_output_picks_the_format(tmp_path, suffix):
    result = clean(write(tmp_path / "a.wav", stereo(44_100), 44_100), suffix=suffix)
    samples, _ = unhiss.read_audio(result.output, rate=44_100)
    assert snr(stereo(44_100)[:60_000], samples[:60_000]) > 10
    assert bool(result.notes) == (suffix in (".opus", ".webm"))  # Opus has no 44.1 kHz.


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.m4a", "a.opus", "a.ogg", "a.aiff", "a.aac"])
def test_one_sample_is_a_valid_file(tmp_path, name):
    source = write(tmp_path / "one.wav", [0.25])
    result = unhiss.enhance(source, tmp_path / name)
    assert result.seconds == 1 / 16_000
    assert result.output.stat().st_size > 0
    if name in ("a.wav", "a.flac", "a.aiff"):
        assert soundfile.info(result.output).frames == 1


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000, 1_000])
def test_a_streamed_header_with_a_wrong_size_is_read_to_the_end(tmp_path, size):
    whole = signals.wav_bytes(stereo(16_000))
    (tmp_path / "a.wav").write_bytes(whole[:40] + size.to_bytes(4, "little") + whole[44:])
    result = clean(tmp_path / "a.wav")
    assert (result.output.read_bytes(), result.notes) == (whole, [])


@pytest.mark.parametrize("encoding", ["mulaw", "alaw", "s16le", "s24be", "u8", "f32le"])
def test_headerless_samples_are_read_as_stated(tmp_path, encoding):
    source = encoded(tmp_path, "a.raw", "-f", encoding, rate=8_000)
    options = EnhanceOptions(raw=f"{encoding}:8000:2", max_attenuation=0)
    assert clean(source, options).output.stat().st_size == source.stat().st_size
    for path in (source, tmp_path / "out.raw"):
        converted = unhiss.enhance(path, path.with_suffix(".wav"), options=options).output
        assert snr(stereo(8_000), soundfile.read(converted)[0]) > 20
    with pytest.raises(unhiss.InputError, match="state the raw format"):
        unhiss.read_audio(source)


def test_output_too_large_for_riff_becomes_rf64(tmp_path, monkeypatch):
    source = write(tmp_path / "a.wav", stereo(16_000))
    monkeypatch.setattr(iff, "RIFF_MAX_BYTES", 50_000)
    output = clean(source).output
    assert soundfile.info(output).format == "RF64"
    np.testing.assert_array_equal(decoded(output), decoded(source))


def test_peaks_are_clipped_and_never_wrap(tmp_path):
    loud = 1.5 * np.sin(np.arange(8_000) / 20)
    result = clean(write(tmp_path / "a.wav", loud, subtype="FLOAT"), suffix=".flac")
    np.testing.assert_allclose(soundfile.read(result.output)[0], loud.clip(-1, 1), atol=1e-6)
    assert any("were clipped" in note for note in result.notes)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("a.wav", ""),
        ("a.aiff", ""),
        ("a.au", ""),
        ("a.flac", ""),
        ("a.mp3", ""),
        ("a.opus", ""),
        ("a.webm", ""),
        ("a.aac", ""),
        ("a.m4a", "-movflags faststart"),
    ],
)
def test_a_truncated_file_is_cleaned_and_reported(tmp_path, name, arguments):
    source = encoded(tmp_path, name, *arguments.split(), rate=16_000, samples=stereo(16_000, 6))
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 3 // 5])
    result = clean(source)
    assert 2 < result.seconds < 4.5
    assert any("truncated" in note for note in result.notes)


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.caf", "libopus")])
def test_a_file_cut_before_its_index_names_the_cause(tmp_path, name, codec):
    source = encoded(tmp_path, name, "-c:a", codec)
    source.write_bytes(source.read_bytes()[:5_000])
    with pytest.raises(unhiss.InputError, match="truncated"):
        clean(source)


def test_damage_in_the_middle_does_not_shift_what_follows(tmp_path):
    source = write(tmp_path / "a.flac", signals.noisy())
    data = bytearray(source.read_bytes())
    data[60_000:60_200] = bytes(200)
    source.write_bytes(data)
    result = clean(source)
    np.testing.assert_array_equal(soundfile.read(result.output)[0][70_000:], signals.noisy()[70_000:])
    assert any("damaged" in note for note in result.notes)


@pytest.mark.parametrize(
    "playlist",
    ["#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{}\n#EXT-X-ENDLIST\n", "ffconcat version 1.0\nfile {.name}\n"],
)
def test_a_playlist_cannot_make_the_decoder_read_another_file(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.m3u8").write_text(playlist.format(encoded(tmp_path, "private.mp3")))
    assert len(decoded(tmp_path / "list.m3u8"))  # ffmpeg by itself does follow it.
    with pytest.raises(unhiss.InputError, match="playlist"):
        unhiss.read_audio(tmp_path / "list.m3u8")

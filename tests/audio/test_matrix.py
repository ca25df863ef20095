"""Containers, codecs and start offsets: length, sync, streams and tags come back as ffprobe saw them."""

import pytest

from tests.audio.test_formats import clean
from tests.support.media import Played, ffprobe, marked, packet_digest
from tests.support.signals import ffmpeg, write

# The picture's encoder, and the sound's. After a colon stands what the sound becomes, if not the same codec.
MATRIX = {
    "mp4": ("libx264", "aac libmp3lame libopus ac3 alac dca:aac"),
    "mov": ("libx264", "aac pcm_s16le pcm_s24be alac adpcm_ima_qt:pcm_s16le"),
    "3gp": ("mpeg4", "aac"),
    "mkv": ("libx264", "aac libmp3lame libopus libvorbis flac ac3 eac3 mp2 pcm_s16le wavpack wmav2:flac dca:flac"),
    "webm": ("libvpx", "libopus libvorbis"),
    "ogv": ("libtheora", "libvorbis libopus"),
    "avi": ("mpeg4", "libmp3lame pcm_s16le ac3 mp2 aac adpcm_ms:pcm_s16le"),
    "wmv": ("wmv2", "wmav2:pcm_s16le libmp3lame"),
    "flv": ("flv", "aac libmp3lame adpcm_swf:aac"),
    "ts": ("libx264", "aac mp2 libmp3lame ac3 eac3 libopus dca:aac"),
    "m2ts": ("libx264", "ac3 pcm_bluray"),
    "mpg": ("mpeg1video", "mp2 ac3"),
    "vob": ("mpeg2video", "ac3 pcm_dvd"),
    "mxf": ("mpeg2video", "pcm_s16le pcm_s24le"),
    "m4a": (None, "aac alac"),
    "mka": (None, "aac flac libopus"),
    "wav": (None, "libmp3lame mp2"),
    "caf": (None, "libopus:alac alac"),
}
QUICK = {
    ("mp4", "aac", 0.3),
    ("mkv", "libopus", -0.2),
    ("avi", "libmp3lame", 0),
    ("wmv", "wmav2:pcm_s16le", 0),
    ("m2ts", "pcm_bluray", 0),
    ("wav", "libmp3lame", 0),
    ("caf", "libopus:alac", 0),
}
CASES = [
    pytest.param(*case, marks=() if case in QUICK else pytest.mark.slow)
    for suffix, (picture, codecs) in MATRIX.items()
    for codec in codecs.split()
    for offset in (0, 0.3, -0.2)
    if (case := (suffix, codec, offset)) and (picture or offset >= 0)
    if case != ("ogv", "libvorbis", 0.3)  # ffmpeg writes it wrongly, and its versions read that differently.
]
KEPT = ("codec_type", "codec_name", "sample_rate", "channels", "disposition", "side_data_list")


def described(path):
    report = ffprobe(path, "-show_streams", "-show_format")
    start = next((float(each.get("start_time", 0)) for each in report["streams"] if each["codec_type"] == "video"), 0)
    tracks = [
        {key: each.get(key) for key in KEPT} | {"language": each.get("tags", {}).get("language")}
        for each in report["streams"]
    ]
    picture_tags = [each["codec_tag"] for each in report["streams"] if each["codec_type"] == "video"]
    tags = {key.lower(): text for key, text in report["format"].get("tags", {}).items()}
    return start, tracks, (report["format"]["format_name"], picture_tags, tags.get("title"), tags.get("comment"))


@pytest.mark.parametrize(("suffix", "codec", "offset"), CASES)
def test_a_file_comes_back_as_it_was(tmp_path, suffix, codec, offset):
    """The sound starts `offset` seconds after the picture."""
    picture, (encoder, _, stand_in) = MATRIX[suffix][0], codec.partition(":")
    rate, source = 44_100 if suffix == "flv" else 48_000, tmp_path / f"a.{suffix}"
    arguments = ["-itsoffset", max(0, offset), "-i", write(tmp_path / "in.wav", marked(rate, 1.5, 0.4, 1.2), rate)]
    if picture:
        arguments += ["-itsoffset", max(0, -offset), "-f", "lavfi", "-i", "testsrc=s=64x48:d=2", "-c:v", picture]
        arguments += ["-pix_fmt", "yuv420p", "-vsync", "passthrough"]
    tags = ["-metadata", "title=Take 1", "-metadata", "comment=Rain", "-metadata:s:a", "language=deu"]
    ffmpeg(*arguments, "-ac", 2, "-c:a", encoder, "-strict", "experimental", *tags, source)

    result = clean(source)
    assert result.output.suffix == source.suffix
    assert len([note for note in result.notes if "silence added" not in note]) == bool(stand_in), result.notes
    (start, tracks, whole), (new_start, new_tracks, new_whole) = described(source), described(result.output)
    if stand_in:
        next(each for each in tracks if each["codec_type"] == "audio")["codec_name"] = stand_in
    if suffix == "flv":  # It has no list of streams: their order is that of their first packets.
        tracks, new_tracks = (sorted(each, key=lambda track: track["codec_type"]) for each in (tracks, new_tracks))
    assert (new_tracks, new_whole) == (tracks, whole)
    if picture:
        assert packet_digest(result.output, "v") == packet_digest(source, "v")
    before, after = Played.of(source), Played.of(result.output)
    assert after.marks(2) - new_start == pytest.approx(before.marks(2) - start, abs=0.003)
    assert after.times[-1] - new_start == pytest.approx(before.times[-1] - start, abs=0.035)
    if suffix not in ("avi", "ogv"):  # They cannot state a late start, which becomes silence.
        assert after.seconds == pytest.approx(before.seconds, abs=0.05)

"""The options for tracks, channels and bit rate, and formats that only a name tells, over HTTP."""

import pytest

from tests.audio.test_tracks import several
from tests.support import signals
from tests.support.media import Played, packet_digest, streams
from tests.support.signals import ffmpeg, write


@pytest.fixture
def cleaned(embedded, tmp_path):
    def clean(path, **options):
        parameters = {"name": path.name, "model": "wiener"} | options
        response = api.post("/v1/enhance", params=parameters, content=path.read_bytes())
        assert response.status_code == 200, response.text
        (output := tmp_path / f"out{path.suffix}").write_bytes(response.content)
        return output

    with embedded.new_owner() as api:
        yield clean


def test_tracks_and_bit_rate(cleaned, tmp_path):
    source = several(tmp_path, "a.mka", "flac", "libmp3lame")
    output = cleaned(source, tracks="2", bit_rate="48k")
    assert packet_digest(output, 0) == packet_digest(source, 0)
    assert streams(output)[1]["bit_rate"] == "48000"


def test_only_channels(cleaned, tmp_path):
    source = write(tmp_path / "a.wav", signals.hiss((8_000, 3)))
    same = Played.of(cleaned(source, only_channels="2-3")).samples == Played.of(source).samples
    assert list(same.all(axis=0)) == [True, False, False]


def test_a_headerless_file_is_known_by_the_name_that_it_was_sent_under(cleaned, tmp_path):
    ffmpeg("-i", write(tmp_path / "a.wav", signals.noisy(seconds=1)), tmp_path / "a.g722")
    assert Played.of(cleaned(tmp_path / "a.g722")).seconds == 1

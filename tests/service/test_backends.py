"""PgBouncer, and S3 behind a slow link."""

import random

import pytest

from tests.support import signals
from tests.support.processes import Minio, PgBouncer, SlowLink
from tests.support.service import Service

pytestmark = pytest.mark.slow


@pytest.fixture
def minio(tmp_path):
    server = Minio(tmp_path)
    yield server
    server.kill()


def test_the_service_works_behind_pgbouncer(tmp_path, postgres):
    bouncer = PgBouncer(tmp_path, postgres)
    try:
        with Service(tmp_path, workers=1, UNHISS_DATABASE_URL=bouncer.url) as service, service.new_owner() as api:
            file = api.upload(signals.wav_bytes(signals.hiss(4_000)), "a.wav")
            assert api.finish(api.enhance(*[file] * 40, model="wiener"))["counts"]["succeeded"] == 40
            service.run("backup", tmp_path / "backup")
            assert "database" not in service.logs()
    finally:
        bouncer.kill()


def test_an_upload_to_s3_may_take_longer_than_half_a_minute(tmp_path, minio):
    content = random.Random(0).randbytes(11 * 2**20)
    with (
        SlowLink(minio.port, len(content) / 36) as link,
        Service(tmp_path, workers=0, **minio.variables | {"AWS_ENDPOINT_URL": link.url}) as service,
    ):
        api = service.new_owner()
        file = api.upload(content, "large")
        middle = api.get(f"/v1/files/{file}/content", headers={"Range": "bytes=5242000-5242999"})
    assert middle.content == content[5_242_000:5_243_000]


def test_a_slow_transfer_is_not_taken_for_a_hang(tmp_path, minio):
    """The download and the upload each take twice as long as the worker may stall."""
    recording = signals.wav_bytes(signals.hiss(10**6))
    with Service(tmp_path, workers=0, **minio.variables) as service:
        api = service.new_owner()
        job_id = api.enhance(api.upload(recording, "a.wav"), model="wiener")
    with SlowLink(minio.port, len(recording) / 10) as link:
        variables = minio.variables | {"AWS_ENDPOINT_URL": link.url, "UNHISS_STALL_SECONDS": "5"}
        with Service(tmp_path, workers=1, UNHISS_MAX_ATTEMPTS="2", **variables) as service:
            api.base_url = service.url
            assert api.finish(job_id)["status"] == "succeeded"
            assert api.items(job_id)[0]["attempts"] == 1

"""A client that is slow, or has stopped, costs the others nothing."""

import socket
import time
from contextlib import ExitStack

import pytest

from tests.support import signals
from tests.support.processes import wait_for
from tests.support.service import Service, begin_upload, connect, request_head, status_on

SHORT = signals.wav_bytes(signals.noisy(seconds=0.5))


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("strict"), workers=0, UNHISS_CLIENT_SECONDS="2") as service:
        yield service


def test_stalled_connections_of_every_kind_do_not_hold_up_another_owner(embedded):
    api, downloader, other = (embedded.new_owner() for _ in range(3))
    download = request_head(f"GET /v1/files/{downloader.upload(bytes(19_000_000), 'a')}/content", downloader.key)
    with ExitStack() as stack:
        for number in range(200):
            stack.enter_context(begin_upload(api, 10**6))
            stack.enter_context(begin_upload(api, 10**6, key="unh_wrong"))
            stack.enter_context(connect(api, "POST /v1/fi"[: number % 12]))
        for _ in range(40):
            stack.enter_context(connect(api, download))
        other.call("GET", "/v1/jobs", timeout=15)
        other.upload(SHORT, "a.wav")
    assert api.everything("/v1/files") == []


def test_a_wrong_key_is_refused_before_the_body(embedded):
    api = embedded.new_owner()
    with begin_upload(api, 10**6, key="unh_wrong") as connection:
        connection.settimeout(15)
        assert status_on(connection) == 401
    for _ in range(2):  # A client that sends everything before it reads learns the reason too.
        assert (
            api.post("/v1/files", content=bytes(15_000_000), headers={"Authorization": "Bearer x"}).status_code == 401
        )


@pytest.mark.parametrize("chunked", [False, True])
def test_a_reply_says_whether_its_connection_can_take_the_next_request(embedded, chunked):
    def closes(method, path, status):
        response = api.request(method, path, content=iter([bytes(300_000)]) if chunked else bytes(300_000))
        assert response.status_code == status
        return response.headers["Connection"] == "close"

    api = embedded.new_owner()
    assert closes("GET", "/v1/jobs", 200) and closes("POST", "/v1/jobs/none/cancel", 404)  # Neither reads a body.
    assert not closes("POST", "/v1/files?name=a", 201)


@pytest.mark.slow
def test_silence_is_cut_off_and_a_slow_but_steady_upload_is_not(strict):
    api = strict.new_owner()
    with begin_upload(api, 9) as silent, connect(api, "GET /") as stranger, begin_upload(api, 60) as steady:
        for _ in range(60):
            steady.sendall(b"x")
            time.sleep(0.1)
        assert (status_on(steady), status_on(silent), stranger.recv(1)) == (201, 400, b"")
    assert [file["size"] for file in api.everything("/v1/files")] == [60]


@pytest.mark.slow
def test_an_owner_has_a_share_of_the_requests_and_gets_it_back(tmp_path):
    with Service(tmp_path, workers=0, UNHISS_MAX_OWNER_REQUESTS="3") as service, ExitStack() as stack:
        api, other = service.new_owner(), service.new_owner()
        uploads = [stack.enter_context(begin_upload(api, 10**6)) for _ in range(3)]
        wait_for(lambda: len(list((tmp_path / "data" / "scratch").glob("*/upload"))) == 3)
        assert "3 requests under way" in api.call("GET", "/v1/jobs", 429)["detail"]
        other.call("GET", "/v1/jobs")
        for upload in uploads:
            upload.shutdown(socket.SHUT_WR)
            assert status_on(upload) == 400
            upload.close()
        for _ in range(5):
            wait_for(lambda: api.get("/v1/models/general-nmf/content").is_success)


def test_the_oldest_stranger_makes_way():
    from unhiss_api.connections import Strangers

    strangers = Strangers(most=2, seconds=600)
    with ExitStack() as stack:
        pairs = [tuple(map(stack.enter_context, socket.socketpair())) for _ in range(4)]
        for number, (ours, _) in enumerate(pairs):
            strangers.add(ours)
            if number == 0:
                strangers.discard(ours)  # It has shown a key.
        assert [is_open(theirs) for _, theirs in pairs] == [True, False, True, True]


def is_open(connection):
    try:
        return connection.recv(1, socket.MSG_DONTWAIT) != b""
    except BlockingIOError:
        return True

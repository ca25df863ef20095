"""Keeping slow clients from stopping the rest.

Each request has a thread, which costs little while it waits. What has to be limited is how many anyone holds, and for
how long.
"""

import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from gunicorn.http import errors
from gunicorn.workers.gthread import ThreadWorker
from werkzeug.exceptions import TooManyRequests

from unhiss_api.problems import problem
from unhiss_store.settings import ServiceSettings

ADMIT = "unhiss.admit"
"""In the WSGI environment: a function to call with the owner, once a request's key has been checked."""
_DRAINED_BYTES = 2**15  # gunicorn reads this much of an unwanted body, and keeps the connection.
_LINGER_SECONDS = 10
_UNREADABLE = {
    errors.LimitRequestLine: 414,
    errors.ExpectationFailed: 417,
    errors.LimitRequestHeaders: 431,
    errors.UnsupportedTransferCoding: 501,
}


def _cut(connection: socket.socket) -> None:
    """Wakes the thread that waits on it."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class Strangers:
    """The connections that hold a thread with no key. Each has a deadline, and the oldest makes way for the newest."""

    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._seconds = most, seconds
        self._deadlines: dict[socket.socket, float] = {}
        self._lock = threading.Lock()

    def add(self, connection: socket.socket) -> None:
        with self._lock:
            self._deadlines[connection] = time.monotonic() + self._seconds
        self.cut_overdue()

    def discard(self, connection: socket.socket) -> None:
        with self._lock:
            self._deadlines.pop(connection, None)

    def cut_overdue(self) -> None:
        with self._lock:
            while self._deadlines:
                oldest, deadline = next(iter(self._deadlines.items()))
                if deadline > time.monotonic() and len(self._deadlines) <= self._most:
                    break
                del self._deadlines[oldest]
                _cut(oldest)


class Owners:
    """The connections that hold a thread for each owner."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._owners: dict[socket.socket, str] = {}
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def add(self, connection: socket.socket, owner: str) -> None:
        with self._lock:
            if self._counts[owner] >= self._most:
                raise TooManyRequests(f"you have {self._most} requests under way; wait for one to end", retry_after=1)
            self._owners[connection] = owner
            self._counts[owner] += 1

    def discard(self, connection: socket.socket) -> None:
        with self._lock:
            if owner := self._owners.pop(connection, None):
                self._counts[owner] -= 1


class Worker(ThreadWorker):  # type: ignore[misc]
    wsgi: Callable[[dict[str, Any], Any], object]

    def init_process(self) -> None:
        self._settings: ServiceSettings = self.app.settings
        self._strangers = Strangers(self.cfg.threads // 4, self._settings.client_seconds)
        self._owners = Owners(min(self._settings.max_owner_requests, self.cfg.threads // 4))
        super().init_process()

    def notify(self) -> None:
        """gunicorn calls this at least once a second."""
        super().notify()
        self._strangers.cut_overdue()

    def handle(self, conn: Any) -> object:
        """One request, in its thread."""
        self._strangers.add(conn.sock)
        try:
            stays_open = super().handle(conn)
        finally:
            self._owners.discard(conn.sock)
            self._strangers.discard(conn.sock)
        if not stays_open:
            self._strangers.add(conn.sock)
            _linger(conn.sock)
            self._strangers.discard(conn.sock)
        return stays_open

    def handle_error(self, req: Any, client: socket.socket, addr: object, exc: BaseException) -> None:
        """A request that cannot be read gets a problem as any other does, where gunicorn would send HTML."""
        if req is not None or not isinstance(exc, errors.ParseException):
            super().handle_error(req, client, addr, exc)
            return
        reply = problem(_UNREADABLE.get(type(exc), 400), f"the request cannot be read: {exc}")
        reply.headers["Connection"] = "close"
        with suppress(OSError):
            client.sendall(f"HTTP/1.1 {reply.status}\r\n{reply.headers}".encode() + reply.get_data())

    def load_wsgi(self) -> None:
        super().load_wsgi()
        self.wsgi = partial(self._call, self.wsgi)

    def _call(self, application: Callable[..., object], environ: dict[str, Any], start_response: Any) -> object:
        def start(status: str, *rest: object) -> object:
            if not _will_be_drained(environ):  # So that the client does not send its next request here.
                start_response.__self__.force_close()
            return start_response(status, *rest)

        return application(environ | {ADMIT: partial(self._admit, environ["gunicorn.socket"])}, start)

    def _admit(self, connection: socket.socket, owner: str) -> None:
        self._owners.add(connection, owner)
        self._strangers.discard(connection)
        # The system's time-outs count from the last byte. Python's would limit a whole `sendall`.
        silence = struct.pack("ll", self._settings.client_seconds, 0)
        for direction in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            connection.setsockopt(socket.SOL_SOCKET, direction, silence)


def _will_be_drained(environ: dict[str, Any]) -> bool:
    """Whether the request's body has been read, or so little is left that gunicorn keeps the connection."""
    body = environ["wsgi.input"]
    if "HTTP_TRANSFER_ENCODING" in environ:
        return body.reader.parser is None and not body.failed
    return getattr(body.reader, "length", 0) <= _DRAINED_BYTES and not body.failed


def _linger(connection: socket.socket) -> None:
    """Drop what the client still sends. Most read no reply until they are done, and would see a reset in its place.

    gunicorn does some of this too, but in the one thread that accepts connections.
    """
    deadline = time.monotonic() + _LINGER_SECONDS
    with suppress(OSError):
        connection.shutdown(socket.SHUT_WR)
        connection.settimeout(_LINGER_SECONDS)
        while connection.recv(2**16) and time.monotonic() < deadline:
            pass
    _cut(connection)

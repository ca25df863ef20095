"""Real servers for tests, each on loopback in a folder of its own."""

import os
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

UNHISS = [sys.executable, "-m", "unhiss_cli"]


def wait_for(condition, seconds=90, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.03)
    return value


def missing(reason):
    """Skips the test, except in CI."""
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name, *other_folders):
    if found := shutil.which(name, path=os.pathsep.join([*map(str, other_folders), os.environ["PATH"]])):
        return found
    return missing(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def clean_environment(**variables):
    return {name: value for name, value in os.environ.items() if not name.startswith(("UNHISS_", "AWS_"))} | variables


def descendants(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        children = [
            int(each)
            for task in Path(f"/proc/{pid}/task").iterdir()
            for each in (task / "children").read_text().split()
        ]
        return [each for child in children for each in (child, *descendants(child))]
    return []


def state_of(pid):
    """R, S, T for stopped, Z for ended, and so on."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    return "Z"


def is_running(pid):
    return state_of(pid) != "Z"


def on_start(folder, code):
    """The variables under which every Python process runs `code` first."""
    (folder := folder / "on-start").mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


@contextmanager
def small_disk(path, megabytes):
    path.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", path], capture_output=True
    ).returncode:
        missing("mounting a small disk needs root")
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


class Process:
    stop_signal = signal.SIGTERM

    def __init__(self, command, log, port=None, **options):
        self.command, self.log, self.port, self.options = list(map(str, command)), log, port, options
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )
        wait_for(lambda: self.popen.poll() is not None or self.is_ready(), what=self.command[0])
        assert self.popen.poll() is None, self.log.read_text()

    def is_ready(self):
        return not self.port or is_listening(self.port)

    def signal_all(self, number):
        for pid in [self.popen.pid, *descendants(self.popen.pid)]:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self):
        if self.popen.poll() is None:
            self.signal_all(signal.SIGKILL)
        self.popen.wait()
        wait_for(lambda: not self.port or not is_listening(self.port), what="the port to close")

    def stop(self):
        self.popen.send_signal(self.stop_signal)
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(30)
        self.kill()


class Redis(Process):
    def __init__(self, folder, arguments=("--save", "")):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--dir", folder, *arguments]
        super().__init__(command, folder / "redis.log", port)


class Postgres(Process):
    stop_signal = signal.SIGINT

    def __init__(self, folder):
        debian_folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.bin = Path(program("initdb", *debian_folders)).parent
        # PostgreSQL refuses to run as root.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        self.data = Path(tempfile.mkdtemp(prefix="unhiss-postgres-"))
        if user:
            shutil.chown(self.data, "nobody")
        setup = [self.bin / "initdb", "-D", self.data, "-U", "unhiss", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, cwd=self.data, **user)
        port = free_port()
        self.url = f"postgresql://unhiss@127.0.0.1:{port}/postgres"
        command = [self.bin / "postgres", "-D", self.data, "-p", port, "-h", "127.0.0.1", "-k", ""]
        super().__init__(command, folder / "postgres.log", port, cwd=self.data, **user)

    def is_ready(self):
        return subprocess.run([self.bin / "pg_isready", "-q", "-d", self.url]).returncode == 0

    def new_database(self):
        name = f"test_{time.time_ns()}"
        subprocess.run([self.bin / "psql", "-q", self.url, "-c", f"CREATE DATABASE {name}"], check=True)
        return self.url.removesuffix("postgres") + name

    def remove(self):
        self.stop()
        shutil.rmtree(self.data)


class PgBouncer(Process):
    """In transaction mode, before one database of `postgres`."""

    def __init__(self, folder, postgres):
        port, name = free_port(), postgres.new_database().rpartition("/")[2]
        self.url = f"postgresql://unhiss@127.0.0.1:{port}/{name}"
        settings = f"listen_addr=127.0.0.1\nlisten_port={port}\nunix_socket_dir=\nauth_type=any\npool_mode=transaction"
        target = f"host=127.0.0.1 port={postgres.port} user=unhiss"
        (folder / "pgbouncer.ini").write_text(f"[databases]\n{name}={target}\n[pgbouncer]\n{settings}\n")
        user = ["--user", "nobody"] if os.geteuid() == 0 else []
        command = [program("pgbouncer", "/usr/sbin"), *user, folder / "pgbouncer.ini"]
        super().__init__(command, folder / "pgbouncer.log", port)


class SlowLink(socketserver.ThreadingTCPServer):
    """Passes connections on to a port on loopback. All of them share the rate."""

    daemon_threads = True

    def __init__(self, port, bytes_a_second):
        lock = threading.Lock()

        def pump(source, sink):
            with suppress(OSError):
                while data := source.recv(2**14):
                    with lock:
                        time.sleep(len(data) / bytes_a_second)
                    sink.sendall(data)
                sink.shutdown(socket.SHUT_WR)

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                with socket.create_connection(("127.0.0.1", port)) as target:
                    threading.Thread(target=pump, args=(self.request, target), daemon=True).start()
                    pump(target, self.request)

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Minio(Process):
    def __init__(self, folder):
        port = free_port()
        (folder / "minio" / "audio").mkdir(parents=True)
        command = [program("minio"), "server", folder / "minio", "--address", f"127.0.0.1:{port}", "--quiet"]
        secrets = {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": "only-for-tests"}
        environment = clean_environment(MINIO_UPDATE="off", MINIO_BROWSER="off", **secrets)
        self.variables = {
            "UNHISS_STORAGE_URL": "s3://audio/unhiss",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": "only-for-tests",
        }
        super().__init__(command, folder / "minio.log", port, env=environment)

    def is_ready(self):
        return super().is_ready() and httpx.get(f"http://127.0.0.1:{self.port}/minio/health/cluster").is_success

    def bucket(self):
        from obstore.store import S3Store

        given = {name.lower(): value for name, value in self.variables.items() if name.startswith("AWS_")}
        return S3Store("audio", config=given, client_options={"allow_http": bool(given.pop("aws_allow_http"))})

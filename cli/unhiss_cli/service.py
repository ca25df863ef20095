"""`unhiss serve`, `worker`, `keys`, and the other commands of an operator."""

import os
import socket
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from unhiss.base.errors import UnhissError, UsageError
from unhiss.base.process import available_cores
from unhiss_cli.console import remark

if TYPE_CHECKING:
    from unhiss_store.store import Store

FIRST_OWNER = "admin"

keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
locations = typer.Typer(help="Open folders and buckets to owners' jobs.", no_args_is_help=True)


def _unprepared_store() -> Store:
    if sys.platform == "win32":
        raise UsageError("the service runs on Linux and macOS; on Windows, use WSL or a container")
    from unhiss_store.settings import load_settings
    from unhiss_store.store import Store

    return Store(load_settings())


def open_store() -> Store:
    store = _unprepared_store()
    store.prepare()
    return store


def serve(
    host: Annotated[str, typer.Option(help="Address to listen on. 0.0.0.0 opens it to the network.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    workers: Annotated[
        int | None,
        typer.Option(min=0, help="Files to clean at once; 0 for the API alone. Default: one a core; 0 with a broker."),
    ] = None,
) -> None:
    """Run the service: the API, the web page, and workers."""
    from unhiss_store.logs import configure_logging

    store = open_store()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise UnhissError(f"cannot listen on {host}, port {port}: {cause}") from None
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    _welcome(store, f"http://{shown}:{listener.getsockname()[1]}")
    configure_logging()

    if workers is None:
        workers = 0 if store.settings.broker_url else available_cores()
    if not workers:
        # As a fresh process, since gunicorn forks and the S3 client that was just used would hang in the child.
        listener.set_inheritable(True)
        os.execv(sys.executable, [sys.executable, "-P", "-m", "unhiss_api.server", str(listener.fileno())])
    from unhiss_worker.supervisor import Child, Supervisor

    supervisor = Supervisor(store, "cpu", workers, celery=False)
    supervisor.children.append(
        Child("unhiss_api.server", listener.fileno(), "supervised", pass_fds=[listener.fileno()])
    )
    supervisor.run()


def _welcome(store: Store, url: str) -> None:
    from sqlalchemy.exc import OperationalError

    lines = [f"unhiss is listening on {url}, with its data in {store.settings.data_dir}", ""]
    if store.settings.broker_url:  # A scaled service's output goes to shared logs, where no secret belongs.
        lines += ["For a key, run: unhiss keys create NAME"]
    else:
        try:
            lines += _ways_in(store, url)
        except OperationalError as error:  # Clients are connecting already, perhaps to free the disk.
            lines += [f"There is no sign-in link, as none could be stored: {error.orig}. Your keys work as before."]
    print(*lines, "", sep="\n", flush=True)


def _ways_in(store: Store, url: str) -> list[str]:
    from unhiss_store import keys as stored_keys

    with store.db.write(to_free_room=True) as session:
        key = None if stored_keys.has_owners(session) else stored_keys.create(session, FIRST_OWNER)
        link = stored_keys.create_link(session)
    lines = [f"To sign in, open this within 15 minutes. It works once:\n\n  {url}/#/sign-in/{link}\n"] if link else []
    if key:
        lines += [f"For scripts, this is your key. It is shown only now:\n\n  export UNHISS_API_KEY={key}"]
    else:
        lines += ["For scripts, make a key:\n\n  export UNHISS_API_KEY=$(unhiss keys create admin)"]
    return [
        *lines,
        f'  curl -H "Authorization: Bearer $UNHISS_API_KEY" -F file=@noisy.wav {url}/v1/enhance -o clean.wav',
    ]


def worker(
    pool: Annotated[Literal["cpu", "gpu"], typer.Option(help="The queue to take jobs from.")] = "cpu",
    slots: Annotated[
        int | None, typer.Option(min=1, help="Files to clean at once. By default one a core, or 1 on a GPU.")
    ] = None,
    cores: Annotated[
        int | None, typer.Option(min=1, help="Cores to use, where workers share a machine. By default, all.")
    ] = None,
) -> None:
    """Take jobs from the Redis that UNHISS_BROKER_URL names."""
    from unhiss_store.logs import configure_logging
    from unhiss_worker.supervisor import Supervisor

    if not _unprepared_store().settings.broker_url:
        raise UsageError("set UNHISS_BROKER_URL, such as redis://localhost:6379/0; `unhiss serve` needs no workers")
    store, cores = open_store(), cores or available_cores()
    configure_logging()
    Supervisor(store, pool, slots or (1 if pool == "gpu" else cores), cores=cores, celery=True).run()


def check_worker() -> None:
    """Exit with 0 if a worker on this host is alive, and none lacks its GPU. For a container's health check."""
    from unhiss_store import workers

    with open_store().db.read() as session:
        here = [each for each in workers.alive(session) if each.host == socket.gethostname()]
    if not here:
        raise UnhissError("no worker on this host is alive")
    if problem := next((each.problem for each in here if each.problem), None):
        raise UnhissError(f"a gpu worker on this host is alive, but {problem}")


def migrate() -> None:
    """Bring the database up to date. The other commands do so too when they start."""
    open_store()
    remark("the database is up to date")


def backup(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="A new folder, or an earlier backup.")],
) -> None:
    """Copy the database and all stored files to a folder. The service may keep running."""
    from unhiss_store.backups.saving import back_up

    back_up(_unprepared_store(), folder)
    remark(f"backed up to {folder}")


def restore(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Leave out the files that are missing or damaged, and list them.")
    ] = False,
) -> None:
    """Fill an empty database and storage from a backup. If it is interrupted, run it again."""
    from unhiss_store.backups import restoring

    skipped = restoring.restore(_unprepared_store(), folder, skip_damaged=skip_damaged)
    for blob in skipped:
        remark(f"left out {blob.description}", "yellow")
    remark(f"restored, less {len(skipped)} files" if skipped else "restored")


@keys.command("create")
def create_key(name: Annotated[str, typer.Argument(help="The owner. Keys of one owner see the same things.")]) -> None:
    """Print a new key. It cannot be shown again."""
    from unhiss_store import keys as stored_keys

    with open_store().db.write(to_free_room=True) as session:
        key = stored_keys.create(session, name)
    print(key)


@keys.command("list")
def list_keys() -> None:
    """Print how each key begins, when it was made, and its owner."""
    from unhiss_store import keys as stored_keys

    with open_store().db.read() as session:
        for key in stored_keys.listed(session):
            print(key.hint, f"{datetime.fromtimestamp(key.created_at, UTC):%Y-%m-%d}", key.owner, sep="\t")


@keys.command("revoke")
def revoke_key(key: Annotated[str, typer.Argument(help="The key, or its beginning as listed.")]) -> None:
    """Stop a key from working, and sign out the browsers that used it."""
    from unhiss_store import keys as stored_keys

    with open_store().db.write(to_free_room=True) as session:
        stored_keys.revoke(session, key)
    remark("revoked")


@locations.command("add")
def add_location(
    name: Annotated[str, typer.Argument(help="What jobs call it. One of this name is replaced.")],
    where: Annotated[str, typer.Argument(help="A folder that the API and all workers have, or s3://BUCKET/PREFIX.")],
    read: Annotated[list[str] | None, typer.Option(metavar="OWNER", help="Who may read it. Repeat for more.")] = None,
    write: Annotated[list[str] | None, typer.Option(metavar="OWNER", help="Who may write to it.")] = None,
) -> None:
    """Let jobs read or write in a folder or a bucket. It takes effect at once."""
    from unhiss_store.locations import declare

    declare(open_store(), name, where, read or [], write or [])
    remark(f"added {name}")


@locations.command("list")
def list_locations() -> None:
    """Print each location's name, where it lies, who may read it and who may write to it."""
    from unhiss_store.locations import listed

    with open_store().db.read() as session:
        for each in listed(session):
            print(each.name, each.url, ",".join(each.readers), ",".join(each.writers), sep="\t")


@locations.command("remove")
def remove_location(name: str) -> None:
    """Close a location, also to jobs under way. Its files stay."""
    from unhiss_store.locations import withdraw

    with open_store().db.write(to_free_room=True) as session:
        withdraw(session, name)
    remark("removed")

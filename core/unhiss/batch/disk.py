"""Files on a disk, as storage."""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby, islice
from pathlib import Path

from unhiss.base.errors import InputError
from unhiss.base.scratch import clear_abandoned, scratch_file
from unhiss.batch.ledger import Ledger, Line, ledger_of, output_stamp
from unhiss.batch.names import is_text
from unhiss.batch.sources import is_clutter, is_ours, stamp_of
from unhiss.batch.storage import (
    CHANGED,
    Entry,
    Facts,
    Held,
    Input,
    Record,
    Tick,
    digest_of,
    is_within,
    join,
    no_tick,
    read_parts,
)


def sync(path: Path) -> None:
    """Have a file's bytes, or a folder's names, reach the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Disk:
    """With `within`, no address may lead out of that folder, by a link or otherwise."""

    def __init__(self, within: str | None = None, *, durable: bool = False) -> None:
        self._within, self._durable = within and os.path.realpath(within), durable

    def _ledger(self, folder: str) -> Ledger:
        return ledger_of(folder, inside=bool(self._within))  # A location is shared between hosts.

    def _confined(self, address: str) -> str:
        if self._within and not is_within(os.path.realpath(address), self._within):
            raise PermissionError(errno.EACCES, "a link leads out of the location", address)
        return address

    def entry(self, address: str) -> Entry:
        status = os.stat(self._confined(address))
        is_folder = stat.S_ISDIR(status.st_mode)
        if not (is_folder or stat.S_ISREG(status.st_mode)):
            raise OSError(errno.EINVAL, "it is not a file", address)
        return Entry(os.path.basename(address), status.st_size, stamp_of(status), is_folder)

    def _child(self, folder: str, name: str) -> Entry:
        try:
            return self.entry(join(folder, name))
        except OSError as error:
            return Entry(name, problem=f"cannot be read: {error.strerror}")

    def _names(self, folder: str) -> list[str]:
        return sorted(name for name in os.listdir(self._confined(folder)) if not is_ours(name))

    def children(self, folder: str, after: str, most: int) -> list[Entry]:
        with os.scandir(self._confined(folder)) as found:
            named = (
                Entry(each.name, is_folder=os.path.isdir(each) if each.is_symlink() else each.is_dir())
                for each in found
            )
            keys = sorted((each.key, each.name) for each in named if each.key > after and is_text(each.name))
        entries = (self._child(folder, name) for _, name in keys if not is_ours(name))
        return list(islice((each for each in entries if not each.problem), most))

    def files(self, folder: str, after: str = "") -> Iterator[Entry]:
        return self._files(folder, "", after.split("/") if after else [], {os.path.realpath(folder)})

    def _files(self, folder: str, place: str, after: list[str], above: set[str]) -> Iterator[Entry]:
        for name in self._names(folder):
            if after and (name < after[0] or [name] == after):
                continue
            entry, address = self._child(folder, name)._replace(name=join(place, name)), join(folder, name)
            if not entry.is_folder or is_clutter(name):
                yield entry._replace(is_folder=False)
            elif (real := os.path.realpath(address)) not in above:
                try:
                    yield from self._files(
                        address, entry.name, after[1:] if after[:1] == [name] else [], above | {real}
                    )
                except OSError as error:
                    yield Entry(entry.name, problem=f"cannot be read: {error.strerror}")

    def read(self, address: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        with open(self._confined(address), "rb") as file:
            yield from read_parts(file, start, stop)

    @contextmanager
    def opened(self, address: str, scratch: Path, tick: Tick = no_tick) -> Iterator[Input]:
        before = os.stat(self._confined(address))

        def check_unchanged() -> None:
            with suppress(FileNotFoundError):
                now = os.stat(self._confined(address))
                if os.path.samestat(before, now) and stamp_of(now) == stamp_of(before):
                    return
            raise InputError(CHANGED)

        folder, name = os.path.split(address)
        yield Input(Path(address), os.path.join(os.path.realpath(folder), name), stamp_of(before), check_unchanged)

    def held(self, addresses: Sequence[str], tick: Tick = no_tick) -> dict[str, Held]:
        found = {}
        for folder, inside in groupby(addresses, os.path.dirname):
            tick()
            ledger, present = self._ledger(self._confined(folder)), {}
            for address in inside:
                try:  # noqa: SIM105 (it is faster)
                    present[os.path.basename(address)] = address, os.lstat(address)
                except FileNotFoundError, NotADirectoryError:
                    pass
            lines = ledger.lines(present) if present else {}
            for name, (address, status) in present.items():
                history = lines.get(name) if stat.S_ISREG(status.st_mode) else None
                found[address] = _identified(ledger, address, name, status, history) if history else Held()
        return found

    @contextmanager
    def staging(self, address: str, scratch: Path) -> Iterator[Path]:
        folder = Path(self._confined(os.path.dirname(address)))
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_file(folder) as hidden:
            hidden.mkdir()
            yield hidden

    def put(self, path: Path, address: str, record: Record | None, report: Facts | None, tick: Tick = no_tick) -> None:
        folder, name = os.path.split(address)
        self._confined(folder)
        if self._durable:
            sync(path)
        if record:
            self._ledger(folder).add(name, output_stamp(path.stat()), record, report, durably=self._durable)
        path.replace(address)
        if self._durable:
            sync(Path(folder))

    def amend(self, address: str, record: Record) -> None:
        folder, name = os.path.split(address)
        with suppress(OSError, KeyError):
            report = self.held([address])[address].report()
            self._ledger(folder).add(name, output_stamp(os.lstat(address)), record, report)

    def check_writable(self, folder: str) -> None:
        path = Path(self._confined(folder))
        nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
        with scratch_file(Path(self._confined(str(nearest)))) as probe:
            probe.touch()

    def tidy(self, folder: str) -> None:
        with suppress(OSError):
            clear_abandoned(Path(self._confined(folder)))
            self._ledger(folder).compact()


def _identified(ledger: Ledger, address: str, name: str, status: os.stat_result, history: list[Line]) -> Held:
    stamp = output_stamp(status)
    for line in reversed(history):
        if line.stamp == stamp:
            return Held(line.record, False, line.facts)
    # A copy of the folder has other times.
    with suppress(OSError):
        alike = [line for line in reversed(history) if line.stamp.startswith(f"{status.st_size}:")]
        digest = digest_of(Path(address)) if alike else None
        if same := next((line for line in alike if line.record.digest == digest), None):
            with suppress(OSError):
                ledger.add(name, stamp, same.record, same.facts())
            return Held(same.record, False, same.facts)
    return Held(history[-1].record, is_edited=True)

"""Putting results in place: nothing is done twice, and nothing is replaced but unhiss's own unedited work."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

from unhiss.audio.targets import named_format
from unhiss.base.errors import InputError, UnhissError
from unhiss.base.scratch import is_scratch_name
from unhiss.batch.outputs import Output, Role
from unhiss.batch.places import storage_of, temporary_folder
from unhiss.batch.storage import DIGEST_LENGTH, Facts, Held, Input, Record, Storage, Tick, digest_of, is_url, no_tick
from unhiss.pipeline.files import OutputName
from unhiss.pipeline.options import EnhanceOptions
from unhiss.pipeline.report import Report


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:DIGEST_LENGTH]


def recipe_of(options: EnhanceOptions, *model: object) -> str:
    """Changes when the results would. Options at their defaults are left out, so that a new one changes nothing."""
    return _digest(json.dumps([options.in_force, model], sort_keys=True))


class Delivered(NamedTuple):
    addresses: dict[Role, str]
    report: Callable[[], Facts | None]


class AlreadyDoneError(Exception):
    def __init__(self, earlier: Delivered) -> None:
        self.earlier = earlier


class OutputError(UnhissError):
    """The input is fine. The message names the output."""


class Wanted(NamedTuple):
    origin: str
    stamp: str
    outputs: Sequence[Output]


def address_in(output: Output, extension: str | None) -> str:
    fits = extension is None or output.role == "labels" or named_format(PurePath(output.address)) == extension[1:]
    return output.address if fits else output.with_extension(extension or "")


@dataclass(frozen=True)
class Courier:
    """How one batch's results are delivered."""

    recipe: str | None
    """None keeps no records."""
    overwrite: bool = False
    storage: Callable[[str], Storage] = storage_of
    scratch: Path | None = None
    tick: Tick = no_tick
    shown: Callable[[str], str] = str
    """An address as messages give it."""

    def recipe_for(self, role: Role) -> str:
        return f"{self.recipe}:{role}"

    def finished(self, wanted: Sequence[Wanted], format_name: str | None) -> list[Delivered | None]:
        """For each input, what an earlier run made of it, as far as that shows without reading it."""
        if self.overwrite or not self.recipe:
            return [None] * len(wanted)
        found: list[dict[Role, tuple[str, Held]]] = [{} for _ in wanted]
        origins = [_digest(each.origin) for each in wanted]
        for role in {output.role for each in wanted for output in each.outputs}:
            recipe = self.recipe_for(role)
            open_ones = [(n, each) for n, one in enumerate(wanted) for each in one.outputs if each.role == role]
            # A format that cannot be written well becomes FLAC.
            for extension in (f".{format_name}",) if format_name else (None, ".flac"):
                addresses = [address_in(output, extension) for _, output in open_ones]
                held = self._held(addresses)
                for (number, _), address in zip(open_ones, addresses, strict=True):
                    if (one := held.get(address)) and (record := one.record) and not one.is_edited:
                        now = (origins[number], wanted[number].stamp, recipe)
                        if record.input_stamp and (record.origin, record.input_stamp, record.recipe) == now:
                            found[number][role] = address, one
                open_ones = [(number, output) for number, output in open_ones if role not in found[number]]
        return [
            Delivered({role: address for role, (address, _) in one.items()}, one["output"][1].report)
            if one and len(one) == len(each.outputs)
            else None
            for one, each in zip(found, wanted, strict=True)
        ]

    def _held(self, addresses: Sequence[str]) -> dict[str, Held]:
        by_storage: dict[Storage, list[str]] = {}
        for address in addresses:
            by_storage.setdefault(self.storage(address), []).append(address)
        held: dict[str, Held] = {}
        for storage, some in by_storage.items():
            try:
                held |= storage.held(some, self.tick)
            except OSError:
                continue  # Each file then meets the cause by itself, and reports it.
        return held

    @contextmanager
    def delivering(self, source: Input, outputs: Sequence[Output]) -> Iterator[Delivery]:
        with ExitStack() as stack:
            delivery = Delivery(self, source, outputs, stack)
            try:
                yield delivery
            except OSError as error:
                named = Path(str(error.filename))
                if is_scratch_name(named.parent.name) and named != source.path:  # It would tell the user nothing.
                    error.filename = self.shown(delivery.addresses.get("output", outputs[0].address))
                raise


class _StagedName(OutputName):
    """The pipeline asks for it once it knows the format, and before it does any work."""

    def __init__(self, delivery: Delivery, output: Output) -> None:
        super().__init__(Path(output.address), output.stem)
        self._delivery, self._output = delivery, output

    def with_format(self, new_suffix: str | None) -> Path:
        return self._delivery.stage(self._output, new_suffix)


class Delivery:
    """One input's results. They are written out of sight, and take their places only if all went well."""

    def __init__(self, courier: Courier, source: Input, outputs: Sequence[Output], stack: ExitStack) -> None:
        self._courier, self._source, self._stack, self._count = courier, source, stack, len(outputs)
        self.addresses: dict[Role, str] = {}
        self.staged: dict[Role, Path] = {}
        self._current: dict[Role, Held] = {}
        self.names: list[OutputName] = [_StagedName(self, each) for each in outputs if each.role != "labels"]
        self._labels = [each for each in outputs if each.role == "labels"]

    def stage(self, output: Output, extension: str | None = None) -> Path:
        """Where to write it. Raises AlreadyDoneError at the last output, if an earlier run has made them all."""
        while self._labels:
            self.stage(self._labels.pop())
        address, courier = address_in(output, extension), self._courier
        if _resolved(address) in map(_resolved, self.addresses.values()):
            raise InputError("the result and the removed noise would have the same name")
        self.addresses[output.role] = address
        with self._writing(address):
            if held := self._check_free(address, output.role):
                self._current[output.role] = held
            if len(self._current) == self._count:
                raise AlreadyDoneError(self._confirmed())
            staging = courier.storage(address).staging(address, courier.scratch or temporary_folder())
            self.staged[output.role] = self._stack.enter_context(staging) / "result"
        return self.staged[output.role]

    def _check_free(self, address: str, role: Role) -> Held | None:
        """Returns what lies there if it is just what this run would write."""
        courier, source, name = self._courier, self._source, self._courier.shown(address)
        if address == source.origin or (not is_url(address) and _is_same_file(address, source.path)):
            raise InputError("the output would replace the input")
        held = None if courier.overwrite else courier.storage(address).held([address], courier.tick).get(address)
        if not held:
            return None
        if not (held.record and courier.recipe):
            raise InputError(f"{name} exists already; ask to overwrite it")
        same_input = held.record.input_digest == source.digest
        if not held.is_edited and same_input and held.record.recipe == courier.recipe_for(role):
            return held
        if not same_input and held.record.origin != _digest(source.origin):
            raise InputError(f"{name} exists already, and was made from another input; ask to overwrite it")
        if held.is_edited or self._digest_at(address) != held.record.digest:  # Tag editors may keep size and time.
            raise InputError(f"{name} exists already, and has been edited since it was written; ask to overwrite it")
        return None

    def _digest_at(self, address: str) -> str:
        digest = hashlib.sha256()
        for part in self._courier.storage(address).read(address):
            self._courier.tick()
            digest.update(part)
        return digest.hexdigest()[:DIGEST_LENGTH]

    def _confirmed(self) -> Delivered:
        self._source.check_unchanged()
        for role, held in self._current.items():
            if held.record and (record := self._record(role, held.record.digest)) != held.record:
                self._courier.storage(self.addresses[role]).amend(self.addresses[role], record)
        return Delivered(self.addresses, self._current["output"].report)

    def _record(self, role: Role, digest: str) -> Record:
        source = self._source
        return Record(_digest(source.origin), source.stamp, source.digest, self._courier.recipe_for(role), digest)

    def complete(self, report: Facts | None) -> Delivered:
        courier = self._courier
        if labels := self.staged.get("labels"):
            labels.write_text(Report.model_validate(report).labels() if report else "", "utf-8")
        records = {role: self._record(role, digest_of(path)) for role, path in self.staged.items() if courier.recipe}
        self._source.check_unchanged()
        for role in sorted(self.staged, key=lambda role: role == "output"):
            address = self.addresses[role]
            with self._writing(address):
                if not is_url(address):  # Somebody may have put a file there during the work.
                    self._check_free(address, role)
                facts = report if role == "output" else None
                courier.storage(address).put(self.staged[role], address, records.get(role), facts, courier.tick)
        return Delivered(self.addresses, lambda: report)

    @contextmanager
    def _writing(self, address: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if str(error.filename) == str(self._source.path):
                raise
            raise OutputError(f"cannot write {self._courier.shown(address)}: {error.strerror or error}") from error


def _resolved(address: str) -> str:
    return address if is_url(address) else os.path.realpath(address)


def _is_same_file(address: str, path: Path) -> bool:
    return Path(address).exists() and path.exists() and path.samefile(address)

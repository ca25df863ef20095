"""`unhiss enhance --server`. Run again, it finds its uploads and its jobs there, and its outputs here."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from rich.progress import Progress

from unhiss.audio.blocks import map_on_threads
from unhiss.base.atomic import sha256_of
from unhiss.base.errors import NotAudioError, UnhissError
from unhiss.batch.cleaning import Outcome, run_what_is_left
from unhiss.batch.delivery import AlreadyDoneError, Courier, address_in, recipe_of
from unhiss.batch.places import opened
from unhiss.batch.planning import Task
from unhiss.batch.storage import DIGEST_LENGTH, Input, is_url
from unhiss.pipeline.options import EnhanceOptions
from unhiss_api.schemas import ItemView, JobView
from unhiss_cli.client import ApiError, Client, UnreachableError
from unhiss_store.job_types.base import MAX_LISTED_FILES
from unhiss_store.job_types.enhance import EnhanceRequest
from unhiss_store.tables import Status

_TRANSFERS = 4
Request = dict[str, Any]
Items = dict[str | None, tuple[str, ItemView]]
"""By their input, each with its job's id."""


class Sent(NamedTuple):
    file_id: str
    source: Input
    earlier_job: str | None
    """One with the same settings that has this file already."""


@dataclass(frozen=True)
class RemoteBatch:
    client: Client
    model: str | None
    noise: Path | None
    options: EnhanceOptions
    overwrite: bool
    keeps_records: bool

    @cached_property
    def _settings(self) -> Request:
        model = self.client.upload_model(self.model).id if self.model and Path(self.model).is_file() else self.model
        noise = self.noise and self.client.upload(self.noise).id
        return self.options.model_dump(mode="json") | {"type": "enhance", "model": model, "noise": noise}

    @cached_property
    def _courier(self) -> Courier:
        name = self._settings["model"]
        used = self.client.model(name) if name else next(each for each in self.client.models() if each.default)
        header = used.model_dump(mode="json", exclude={"id", "name", "created_at"}, exclude_defaults=True)
        recipe = recipe_of(self.options, header, self.noise and sha256_of(self.noise))
        return Courier(recipe if self.keeps_records else None, self.overwrite)

    def run(self, tasks: Iterable[Task], bars: Progress, *, with_reports: bool) -> Iterator[Outcome]:
        def work(left: Iterator[Task]) -> Generator[Outcome]:
            yield from self._clean(list(left), bars)

        return run_what_is_left(tasks, self.options, self._courier, work, with_reports=with_reports)

    def _clean(self, tasks: Sequence[Task], bars: Progress) -> Iterator[Outcome]:
        request = self._settings | {"keep_noise": any(each.role == "noise_output" for each in tasks[0].outputs)}
        stored = EnhanceRequest.model_validate(request | {"inputs": [{"file": "any"}]}).to_store()
        sending = map_on_threads(lambda task: self._upload(task, stored), tasks, _TRANSFERS)
        uploads = list(bars.track(sending, len(tasks), description="sending"))
        sent = [(task, each) for task, each in zip(tasks, uploads, strict=True) if isinstance(each, Sent)]
        inputs = {
            each.file_id: {"file": each.file_id, "skip_if_not_audio": not task.source.named_directly}
            for task, each in sent
        }
        by_job: dict[str | None, list[Request]] = {}
        for _, each in sent:
            by_job.setdefault(each.earlier_job, []).append(inputs[each.file_id])
        new = by_job.pop(None, [])
        parts = (new[start : start + MAX_LISTED_FILES] for start in range(0, len(new), MAX_LISTED_FILES))
        jobs = [(part, self._resumed(self.client.job(job_id or ""))) for job_id, part in by_job.items()]
        jobs += [(part, self._start(request, part)) for part in parts]
        bar, items = bars.add_task("cleaning", total=len(jobs)), Items()
        for done, (part, job) in enumerate(jobs):

            def show(job: JobView, done: int = done) -> None:
                waiting = job.waiting_for and f"waiting for {job.waiting_for}"
                bars.update(bar, completed=done + job.progress, description=waiting or "cleaning")

            items |= self._finish(request, part, job, show)

        def collect(pair: tuple[Task, Sent | Outcome]) -> Outcome:
            task, upload = pair
            if isinstance(upload, Outcome):
                return upload
            if upload.file_id not in items:
                return Outcome(task.source, error="not audio", skipped=True)
            return self._download(task, upload.source, *items[upload.file_id])

        return map_on_threads(collect, zip(tasks, uploads, strict=True), _TRANSFERS)

    def _upload(self, task: Task, stored: Request) -> Sent | Outcome:
        try:
            with opened(task.source) as source:
                if not source.path.stat().st_size:
                    raise NotAudioError("the file is empty")
                file = self.client.upload(source.path, task.source.name)
                source.check_unchanged()
                vars(source)["digest"] = file.sha256[:DIGEST_LENGTH]  # A copy from a bucket is gone by the end.
        except UnreachableError:
            raise
        except ApiError as error:
            if error.status != 413:
                raise
            return Outcome(task.source, error=str(error))
        except (UnhissError, OSError) as error:
            return Outcome.of_error(task, error)
        jobs = self.client.jobs(file=file.id) if file.id != stored.get("noise") else ()
        return Sent(file.id, source, next((job.id for job in jobs if job.request == stored), None))

    def _start(self, request: Request, inputs: list[Request], in_place_of: str = "") -> JobView:
        return self._resumed(self.client.submit(request | {"inputs": inputs}, in_place_of=in_place_of))

    def _resumed(self, job: JobView) -> JobView:
        unfinished = job.status in (Status.PARTIAL, Status.FAILED, Status.CANCELED)
        return self.client.retry(job.id) if unfinished and job.counts.total else job

    def _finish(self, request: Request, inputs: list[Request], job: JobView, show: Callable[[JobView], None]) -> Items:
        """Results that were deleted on the server are made again, by a further job."""
        self.client.wait(job.id, show)
        wanted = {each["file"] for each in inputs}
        items: Items = {item.input: (job.id, item) for item in self.client.items(job.id) if item.input in wanted}
        done = (item for _, item in items.values() if item.status == Status.SUCCEEDED)
        deleted = {item.input for item in done if not item.output or (request["keep_noise"] and not item.noise)}
        if again := [each for each in inputs if each["file"] in deleted]:
            items |= self._finish(request, again, self._start(request, again, job.id), show)
        return items

    def _download(self, task: Task, source: Input, job_id: str, item: ItemView) -> Outcome:
        if not item.output:
            return Outcome(task.source, error=(item.error or item.status).removeprefix(f"{item.name}: "))
        try:
            return self._fetch(task, source, self.client.item(job_id, item.id) if item.event_counts else item)
        except UnreachableError:
            raise
        except ApiError as error:
            if error.status != 404:
                raise
            return Outcome(task.source, error="its result has just been deleted on the server; run the command again")
        except (AlreadyDoneError, UnhissError, OSError) as error:
            return Outcome.of_error(task, error)

    def _fetch(self, task: Task, source: Input, item: ItemView) -> Outcome:
        report = item.report.model_dump(mode="json") if item.report else None
        ids = {"output": item.output, "noise_output": item.noise}
        wanted = []
        for output in (each for each in task.outputs if each.role in ids):
            file = self.client.file(ids[output.role] or "")
            extension = PurePosixPath(file.name).suffix
            wanted.append(
                (output, file, None if extension in (PurePosixPath(item.name).suffix, ".noise") else extension)
            )
        addresses = {output.role: address_in(output, extension) for output, _, extension in wanted}
        if len(wanted) == len(task.outputs) and all(_has(addresses[o.role], file.sha256) for o, file, _ in wanted):
            return Outcome(task.source, addresses, report, unchanged=True)  # Right already, with a record or none.
        with self._courier.delivering(source, task.outputs) as delivery:
            paths = [delivery.stage(output, extension) for output, _, extension in wanted]
            for path, (_, file, _) in zip(paths, wanted, strict=True):
                self.client.download(file.id, path)
            return Outcome(task.source, delivery.complete(report).addresses, report)


def _has(address: str, sha256: str) -> bool:
    return not is_url(address) and Path(address).is_file() and sha256_of(Path(address)) == sha256

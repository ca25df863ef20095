"""`unhiss enhance --server`. It keeps no state: run again, it finds its uploads, its jobs and its downloads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from rich.progress import Progress

from unhiss.audio.blocks import map_on_threads
from unhiss.base.atomic import sha256_of
from unhiss.base.errors import InputError, NotAudioError
from unhiss.batch.cleaning import Outcome, Task
from unhiss.pipeline.files import EnhanceResult, OutputName, check_free
from unhiss.pipeline.options import EnhanceOptions
from unhiss_api.schemas import ItemView, JobView
from unhiss_cli.client import ApiError, Client
from unhiss_store.job_types.base import MAX_LISTED_FILES
from unhiss_store.tables import Status

_TRANSFERS = 4
Request = dict[str, Any]


@dataclass(frozen=True)
class RemoteBatch:
    client: Client
    model: str | None
    noise: Path | None
    options: EnhanceOptions
    overwrite: bool

    def run(self, tasks: Sequence[Task], bars: Progress) -> Iterator[Outcome]:
        request = self._request(keep_noise=any(len(task.outputs) > 1 for task in tasks))
        uploads = list(bars.track(map_on_threads(self._upload, tasks, _TRANSFERS), len(tasks), description="sending"))
        inputs = [
            {"file": upload, "skip_if_not_audio": not task.source.named_directly}
            for task, upload in zip(tasks, uploads, strict=True)
            if isinstance(upload, str)
        ]
        parts = (inputs[start : start + MAX_LISTED_FILES] for start in range(0, len(inputs), MAX_LISTED_FILES))
        jobs = [(part, self._start(request, part)) for part in parts]
        bar, items = bars.add_task("cleaning", total=len(jobs)), dict[str | None, ItemView]()
        for done, (part, job) in enumerate(jobs):

            def show(job: JobView, done: int = done) -> None:
                waiting = job.waiting_for and f"waiting for {job.waiting_for}"
                bars.update(bar, completed=done + job.progress, description=waiting or "cleaning")

            items |= self._finish(request, part, job, show)

        def collect(pair: tuple[Task, str | Outcome]) -> Outcome:
            task, upload = pair
            return upload if isinstance(upload, Outcome) else self._download(task, items.get(upload))

        return map_on_threads(collect, zip(tasks, uploads, strict=True), _TRANSFERS)

    def _request(self, *, keep_noise: bool) -> Request:
        model = self.client.upload_model(self.model).id if self.model and Path(self.model).is_file() else self.model
        noise = self.noise and self.client.upload(self.noise).id
        extras = {"type": "enhance", "model": model, "noise": noise, "keep_noise": keep_noise}
        return self.options.model_dump(mode="json") | extras

    def _upload(self, task: Task) -> str | Outcome:
        if skipped := Outcome.if_clutter(task.source, self.options):
            return skipped
        try:
            task.source.check_readable()
            if not task.source.path.stat().st_size:
                raise NotAudioError("the file is empty")
            return self.client.upload(task.source.path, task.source.name).id
        except (InputError, OSError) as error:
            return Outcome.of_error(task, error)
        except ApiError as error:
            if error.status != 413:
                raise
            return Outcome(task.source, error=str(error))

    def _start(self, request: Request, inputs: list[Request], in_place_of: str = "") -> JobView:
        job = self.client.submit(request | {"inputs": inputs}, in_place_of=in_place_of)
        unfinished = job.status in (Status.PARTIAL, Status.FAILED, Status.CANCELED)
        return self.client.retry(job.id) if unfinished and job.counts.total else job

    def _finish(
        self, request: Request, inputs: list[Request], job: JobView, show: Callable[[JobView], None]
    ) -> dict[str | None, ItemView]:
        """The job's items by their input. Results that were deleted on the server are made again, by a further job."""
        self.client.wait(job.id, show)
        items = {item.input: item for item in self.client.items(job.id)}
        done = (item for item in items.values() if item.status == Status.SUCCEEDED)
        deleted = {item.input for item in done if not item.output or (request["keep_noise"] and not item.noise)}
        if again := [each for each in inputs if each["file"] in deleted]:
            items |= self._finish(request, again, self._start(request, again, job.id), show)
        return items

    def _download(self, task: Task, item: ItemView | None) -> Outcome:
        if item is None:
            return Outcome(task.source, error="not audio", skipped=True)
        if not (item.output and item.metrics):
            return Outcome(task.source, error=(item.error or item.status).removeprefix(f"{item.name}: "))
        try:
            wanted = zip(task.outputs, (item.output, item.noise), strict=False)
            paths = [self._fetch(task, name, file_id, item) for name, file_id in wanted if file_id]
        except (InputError, OSError) as error:
            return Outcome.of_error(task, error)
        except ApiError as error:
            if error.status != 404:
                raise
            return Outcome(task.source, error="its result has just been deleted on the server; run the command again")
        result = EnhanceResult(
            output=paths[0],
            noise_output=paths[1] if len(paths) > 1 else None,
            seconds=item.seconds or 0,
            input_noise_db=item.metrics.input.noise_db,
            output_noise_db=item.metrics.output.noise_db,
            notes=item.notes,
        )
        return Outcome(task.source, result)

    def _fetch(self, task: Task, name: OutputName, file_id: str, item: ItemView) -> Path:
        file = self.client.file(file_id)
        suffix = PurePosixPath(file.name).suffix
        path = name.with_format(None if suffix in (PurePosixPath(item.name).suffix, ".noise") else suffix)
        if not (path.is_file() and sha256_of(path) == file.sha256):
            check_free([path], task.source.path, self.overwrite)
            self.client.download(file_id, path)
        return path

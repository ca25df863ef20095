"""`unhiss enhance`."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unhiss.base.errors import InputError, UsageError, naming
from unhiss.base.process import available_cores, keep_freed_memory, limit_threads
from unhiss.batch.sources import Source
from unhiss.pipeline.options import EnhanceOptions
from unhiss_cli.console import complain, printable, progress_bars, remark
from unhiss_cli.parameters import DeviceOption, JobsOption, JsonOption, OverwriteOption, with_enhance_options

if TYPE_CHECKING:
    from unhiss.batch.cleaning import Outcome, Task
    from unhiss.methods.model import Model


@with_enhance_options
def enhance(
    inputs: Annotated[
        list[Path], typer.Argument(readable=False, help="Recordings, folders of them, or zip and tar archives.")
    ],
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE_OR_DIR", help="Where the results go.")],
    model: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="A bundled model, or your own.")] = None,
    noise: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Learn the noise from this recording of it.")
    ] = None,
    noise_output: Annotated[
        str | None, typer.Option(metavar="FILE_OR_DIR", help="Also write the noise that was removed.")
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Have this service do the work, with the key in UNHISS_API_KEY.")
    ] = None,
    jobs: JobsOption = None,
    device: DeviceOption = "auto",
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    options: EnhanceOptions,
) -> None:
    """Remove the noise from recordings."""
    if noise and options.noise_from:
        raise UsageError("give --noise or --noise-from, not both")
    limit_threads(1)
    keep_freed_memory()
    from unhiss.batch.cleaning import Batch, clear_leftovers
    from unhiss.batch.unpacking import gather
    from unhiss.methods.catalogue import check_model_name

    if model and not server:
        check_model_name(model)
    destinations = [name for name in (output, noise_output) if name]
    with gather(inputs) as sources, progress_bars() as bars, ExitStack() as stack:
        tasks, options = _plan(inputs, sources, destinations, options)
        stack.callback(clear_leftovers, tasks)
        done = 0

        def show(task: "Task", fraction: float = 0) -> None:
            bars.update(bar, completed=done + fraction, description=printable(task.source.name))

        if server:
            from unhiss_cli.client import Client
            from unhiss_cli.remote import RemoteBatch

            outcomes = RemoteBatch(stack.enter_context(Client(server)), model, noise, options, overwrite).run(
                tasks, bars
            )
        else:
            batch = Batch(_with_own_noise(noise, model, options) if noise else model, options, overwrite, device)
            outcomes = batch.run(tasks, jobs or available_cores(), lambda task: partial(show, task))
        bar = bars.add_task("", total=len(tasks))
        counts: Counter[str] = Counter()
        for done, (task, outcome) in enumerate(zip(tasks, outcomes, strict=True), 1):  # noqa: B007
            counts[_report(outcome, alone=len(tasks) == 1, as_json=as_json)] += 1
            show(task)
    if len(tasks) > 1:
        remark(", ".join(f"{count} {word}" for word, count in counts.items()))
    if not counts["cleaned"] and not counts["failed"]:
        raise InputError("found no recordings")
    raise typer.Exit(1 if counts["failed"] else 0)


def _with_own_noise(noise: Path, model: str | None, options: EnhanceOptions) -> "Model":
    from unhiss.pipeline.own_noise import noise_model

    with naming(noise):
        return noise_model(noise, None, model, options.raw)


def _plan(
    inputs: list[Path], sources: list[Source], destinations: list[str], options: EnhanceOptions
) -> tuple[list["Task"], EnhanceOptions]:
    from unhiss.audio.targets import format_of_output
    from unhiss.batch.cleaning import Task, plan_folder
    from unhiss.pipeline.files import OutputName

    paths = [Path(name) for name in destinations]
    names_a_folder = paths[0].is_dir() or destinations[0].endswith(("/", os.sep)) or not paths[0].suffix
    if len(sources) == 1 and sources[0].named_directly and not names_a_folder:
        wanted = format_of_output(paths[0], sources[0].path, options.format)
        return [Task(sources[0], list(map(OutputName, paths)))], options.model_copy(update={"format": wanted})
    if files := [path for path in paths if path.is_file()]:
        raise UsageError(f"{files[0]} is a file, and these inputs need a folder")
    return plan_folder(list(_without_earlier_results(sources, inputs, paths)), paths), options


def _without_earlier_results(sources: list[Source], inputs: list[Path], folders: list[Path]) -> Iterable[Source]:
    """An output folder may lie inside an input folder. What it holds is then not input."""

    def real(path: Path) -> Path:
        return Path(os.path.realpath(path))  # `resolve` raises on a loop of links.

    roots = list(map(real, inputs))
    inner = [each for each in map(real, folders) if not any(root.is_relative_to(each) for root in roots)]
    inner = [each for each in inner if any(map(each.is_relative_to, roots))]
    return (source for source in sources if not any(real(source.path).is_relative_to(each) for each in inner))


def _report(outcome: "Outcome", *, alone: bool, as_json: bool) -> str:
    source, result = outcome.source, outcome.result
    name = str(source.path) if source.named_directly else source.name
    status = "cleaned" if result else "skipped" if outcome.skipped else "failed"
    if as_json:
        details = result.model_dump() if result else {"error": outcome.error}
        print(json.dumps({"input": name, "status": status} | details, default=str), flush=True)
    if outcome.skipped:
        remark(f"skipped {name}: {outcome.error}", "dim")
    elif not result:
        complain(outcome.error if outcome.input_is_fine else f"{name}: {outcome.error}")
    else:
        for note in result.notes:
            remark(f"note: {name}: {note}", "yellow")
        if alone:
            levels = f"; noise from {result.input_noise_db} to {result.output_noise_db} dBFS"
            remark(f"wrote {result.output}{levels if result.output_noise_db is not None else ''}")
    return status

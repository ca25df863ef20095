"""`unhiss enhance`."""

import json
from collections import Counter
from collections.abc import Sized
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unhiss.base.errors import InputError, UsageError, naming
from unhiss.base.process import available_cores, keep_freed_memory, limit_threads
from unhiss.pipeline.options import EnhanceOptions
from unhiss_cli.console import complain, printable, progress_bars, remark
from unhiss_cli.parameters import DeviceOption, JobsOption, JsonOption, with_enhance_options

if TYPE_CHECKING:
    from unhiss.batch.cleaning import Outcome
    from unhiss.batch.planning import Task
    from unhiss.methods.model import Model


@with_enhance_options
def enhance(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(help="Recordings, folders of them, zip and tar archives, or s3:// objects and prefixes."),
    ] = None,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE_OR_DIR", help="Where the results go; may be s3://.")
    ] = "",
    suffix: Annotated[
        str, typer.Option(metavar="TEXT", help="Add this to each name. With no -o, write beside the inputs.")
    ] = "",
    manifest: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the inputs from a list of paths, CSV or JSON lines.")
    ] = None,
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The manifest's column or key with the paths, if unusual.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="A bundled model, or your own.")] = None,
    noise: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Learn the noise from this recording of it.")
    ] = None,
    noise_output: Annotated[
        str | None, typer.Option(metavar="FILE_OR_DIR", help="Also write the noise that was removed.")
    ] = None,
    labels: Annotated[
        bool, typer.Option("--labels", help="Also write what was kept and repaired, as NAME.labels.txt for Audacity.")
    ] = False,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Have this service do the work, with the key in UNHISS_API_KEY.")
    ] = None,
    jobs: JobsOption = None,
    device: DeviceOption = "auto",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Clean every input again, and replace whatever has its output's name.")
    ] = False,
    as_json: JsonOption = False,
    *,
    options: EnhanceOptions,
) -> None:
    """Remove the noise from recordings. Run again, it cleans only what is new or has changed."""
    if noise and options.noise_from:
        raise UsageError("give --noise or --noise-from, not both")
    if bool(inputs) == bool(manifest):
        raise UsageError("name the recordings, or a --manifest of them, but not both")
    if column and not manifest:
        raise UsageError("--column goes with --manifest")
    if not (output or suffix):
        raise UsageError("say where the results go with -o, or write them beside the inputs with --suffix")
    limit_threads(1)
    keep_freed_memory()
    from unhiss.batch.cleaning import Batch
    from unhiss.batch.outputs import Layout
    from unhiss.methods.catalogue import check_model_name
    from unhiss_cli.plans import plan_inputs, plan_manifest

    if model and not server:
        check_model_name(model)
    layout = Layout(output, noise_output, suffix, labels)
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        if manifest:
            plan = plan_manifest(manifest, column, layout, options, overwrite)
        else:
            plan = stack.enter_context(plan_inputs(inputs or [], layout, options))
        bars, done = stack.enter_context(progress_bars()), 0
        total, with_reports = len(plan.tasks) if isinstance(plan.tasks, Sized) else None, as_json or bool(manifest)

        def show(task: Task, fraction: float = 0) -> None:
            bars.update(bar, completed=done + fraction, description=printable(task.source.name))

        if server:
            from unhiss_cli.client import Client
            from unhiss_cli.remote import RemoteBatch

            client = stack.enter_context(Client(server))
            remote = RemoteBatch(client, model, noise, plan.options, overwrite, plan.keeps_records)
            outcomes = remote.run(plan.tasks, bars, with_reports=with_reports)
        else:
            own = _with_own_noise(noise, model, options) if noise else model
            batch = Batch(own, plan.options, overwrite, device, plan.keeps_records)
            cores = jobs or available_cores()
            outcomes = batch.run(plan.tasks, cores, lambda task: partial(show, task), with_reports=with_reports)
        bar = bars.add_task("", total=total)
        for done, (line, outcome) in enumerate(plan.by_row(outcomes), 1):
            counts[outcome.status] += 1
            _report(outcome, f"{manifest}, line {line}: " if line else "", alone=total == 1, as_json=as_json)
            if not outcome.unchanged:
                bars.update(bar, completed=done, description=printable(outcome.source.name))
    if counts.total() > 1:
        remark(", ".join(f"{count} {word}" for word, count in counts.items()))
    if counts.keys() <= {"skipped"}:
        raise InputError("found no recordings")
    raise typer.Exit(1 if counts["failed"] else 0)


def _with_own_noise(noise: Path, model: str | None, options: EnhanceOptions) -> Model:
    from unhiss.pipeline.own_noise import noise_model

    with naming(noise):
        return noise_model(noise, None, model, options.raw)


def _report(outcome: Outcome, row: str, *, alone: bool, as_json: bool) -> None:
    source, report = outcome.source, outcome.report or {}
    name = source.address if source.named_directly else source.name
    if as_json:
        written: dict[Any, Any] = {"output": None, "noise_output": None} | outcome.outputs
        details = written | report if outcome.outputs else {"error": outcome.error}
        print(json.dumps({"input": name, "status": outcome.status} | details), flush=True)
    if outcome.unchanged:
        if alone:
            remark(f"{outcome.outputs['output']} is up to date")
    elif outcome.skipped:
        if not outcome.is_result:
            remark(f"skipped {name}: {outcome.error}", "dim")
    elif not outcome.outputs:
        unnamed = outcome.input_is_fine or (row and not source.name)
        complain(f"{row}{outcome.error}" if unnamed else f"{row}{name}: {outcome.error}")
    else:
        for note in report["notes"]:
            remark(f"note: {name}: {note}", "yellow")
        if alone:
            levels = f"; noise from {report['input_noise_db']} to {report['output_noise_db']} dBFS"
            remark(f"wrote {outcome.outputs['output']}{levels if report['output_noise_db'] is not None else ''}")

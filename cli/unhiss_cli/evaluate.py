"""`unhiss evaluate`."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from unhiss.base.errors import UsageError
from unhiss.base.process import available_cores, limit_threads
from unhiss.metrics.report import DNSMOS
from unhiss_cli.console import complain, print_table, progress_bars, remark
from unhiss_cli.parameters import JobsOption, JsonOption


def name_systems(given: list[str]) -> dict[str, Path]:
    """Each is NAME=PATH, or a path. A path goes by its last part, unless another has the same."""
    named: list[tuple[str | None, Path]] = []
    for text in given:
        name, equals, path = text.partition("=")
        named.append(
            (name, Path(path)) if equals and name and path and not os.path.lexists(text) else (None, Path(text))
        )
    if len(named) == 1:
        return {named[0][0] or "output": named[0][1]}
    short = [name or Path(os.path.abspath(path)).name for name, path in named]  # noqa: PTH100 (links stay)
    names = [
        name or (each if short.count(each) == 1 and each != "input" else os.path.join(path.parent, path.name))  # noqa: PTH118
        for each, (name, path) in zip(short, named, strict=True)
    ]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"two systems are called {twice[0]}; name each, as in --enhanced NAME=PATH")
    return {name: path for name, (_, path) in zip(names, named, strict=True)}


def _only(paths: list[Path] | None, option: str) -> Path | None:
    if paths and len(paths) > 1:
        raise UsageError(f"give {option} once: every system is scored on the same files")
    return paths[0] if paths else None


def evaluate(
    enhanced: Annotated[
        list[str], typer.Option(metavar="[NAME=]PATH", help="A system's file or folder. May be repeated.")
    ],
    clean: Annotated[list[Path] | None, typer.Option(exists=True, help="The clean reference, paired by name.")] = None,
    noisy: Annotated[
        list[Path] | None, typer.Option(exists=True, help="The input: scored too, and gives SIR and SAR.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="What differences are from. By default, the first system.")
    ] = None,
    metrics: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Only these scores. `unhiss metrics` lists them.")
    ] = None,
    dnsmos: Annotated[bool, typer.Option("--dnsmos", help="Add DNSMOS, an estimate that needs no reference.")] = False,
    distill_mos: Annotated[bool, typer.Option("--distill-mos", help="Add Distill-MOS, another such.")] = False,
    transcripts: Annotated[
        list[Path] | None, typer.Option(exists=True, help="What was said, which adds the word error rate.")
    ] = None,
    recogniser: Annotated[
        str, typer.Option(metavar="MODEL", help="The Whisper model for that: its name on the hub, or its folder.")
    ] = "openai/whisper-base",
    language: Annotated[str, typer.Option(metavar="CODE", help="The language that it listens for.")] = "en",
    form: Annotated[
        Literal["text", "markdown", "latex", "csv"], typer.Option("--format", help="Of the table.")
    ] = "text",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", file_okay=False, help="A folder for all forms, and each file's scores."),
    ] = None,
    jobs: JobsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score one system or several against clean speech. With no reference, estimate the level of the noise."""
    limit_threads(1)
    from unhiss.metrics.comparison import compare
    from unhiss.metrics.words import Recogniser

    systems = name_systems(enhanced)
    with progress_bars() as bars:
        bar = bars.add_task("scoring", total=1)
        result = compare(
            systems,
            clean=_only(clean, "--clean"),
            noisy=_only(noisy, "--noisy"),
            baseline=baseline,
            metrics=[name.strip() for each in metrics for name in each.split(",")] if metrics else None,
            also=[*DNSMOS * dnsmos, *["distill_mos"] * distill_mos],
            transcripts=_only(transcripts, "--transcripts"),
            recogniser=Recogniser(recogniser, language),
            jobs=jobs or available_cores(),
            progress=lambda done: bars.update(bar, completed=done),
        )

    for each in result.files:
        for note in each.notes:
            remark(f"note: {f'{each.system}: ' * (len(systems) > 1)}{each.name}: {note}", "yellow")
    for path in result.skipped:
        remark(f"skipped {path}: not a recording", "dim")
    for message in result.errors.values():
        complain(message)
    for system, names in result.missing.items():
        for name in names:
            complain(f"{systems[system]} has no output for {name}")
        complain(f"{len(names)} of the {result.expected} outputs are missing from {systems[system]}")
    if as_json:
        print(json.dumps(result.model_dump()))
    elif not result.compared:
        complain("no file could be scored for every system")
    elif form == "text":
        print_table(result.table(), result.caption)
    else:
        print({"markdown": result.markdown, "latex": result.latex, "csv": result.csv}[form](), end="")
    for gap in () if as_json else result.gaps:
        remark(gap, "dim")
    if output and result.compared:
        result.save(output)
    raise typer.Exit(0 if result.complete else 1)

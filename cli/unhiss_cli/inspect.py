"""`unhiss inspect`."""

import json
from itertools import chain
from typing import Annotated

import typer
from rich.table import Column, Table

from unhiss.base.errors import InputError, as_usage_error
from unhiss.base.process import available_cores, keep_freed_memory, limit_threads
from unhiss.batch.storage import is_url
from unhiss.pipeline.options import EnhanceOptions
from unhiss.pipeline.report import Inspection
from unhiss_cli.console import complain, printable, progress_bars, remark, results
from unhiss_cli.parameters import JobsOption, JsonOption

_COLUMNS = {
    "seconds": ("seconds", ".1f"),
    "SNR dB": ("snr_db", ".0f"),
    "speech": ("speech_share", ".0%"),
    "LUFS": ("lufs", ".0f"),
    "band Hz": ("bandwidth_hz", ".0f"),
    "room dB": ("reverberation_db", ".0f"),
    "clipped": ("clipping_share", ".2%"),
    "hum Hz": ("hum_hz", ".0f"),
}


def inspect(
    inputs: Annotated[
        list[str],
        typer.Argument(help="Recordings, folders of them, zip and tar archives, or s3:// objects and prefixes."),
    ],
    raw: Annotated[
        str | None,
        typer.Option(metavar="ENCODING:RATE[:CHANNELS]", help=EnhanceOptions.model_fields["raw"].description),
    ] = None,
    jobs: JobsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure recordings without changing them, and list the noisiest first."""
    with as_usage_error():
        headerless = EnhanceOptions.model_validate({"raw": raw}).raw
    limit_threads(1)
    keep_freed_memory()
    from unhiss.batch.inspecting import inspect_all
    from unhiss.batch.planning import gather_anywhere

    rows, found, failed = list[tuple[str, Inspection]](), 0, 0
    with gather_anywhere(inputs) as batches, progress_bars() as bars:
        first = next(batches, [])
        outcomes = inspect_all(chain(first, chain.from_iterable(batches)), headerless, jobs or available_cores())
        for source, outcome in bars.track(outcomes, None if any(map(is_url, inputs)) else len(first), description=""):
            name = source.address
            if outcome is None:
                continue
            found += 1
            if as_json:
                details = {"error": outcome} if isinstance(outcome, str) else outcome.model_dump()
                print(json.dumps({"input": name} | details), flush=True)
            if isinstance(outcome, str):
                failed += 1
                complain(f"{name}: {outcome}")
            elif not as_json:
                rows.append((name, outcome))
                for note in outcome.notes:
                    remark(f"note: {name}: {note}", "yellow")
    if not found:
        raise InputError("found no recordings")
    if rows:
        results.print(_table(rows))
    raise typer.Exit(1 if failed else 0)


def _table(rows: list[tuple[str, Inspection]]) -> Table:
    numbers = (Column(title, justify="right") for title in _COLUMNS)
    table = Table(Column("input", overflow="fold"), "format", *numbers, box=None)
    for name, each in sorted(rows, key=lambda row: (row[1].snr_db is None, row[1].snr_db)):
        values = ((getattr(each, field), style) for field, style in _COLUMNS.values())
        cells = ("-" if value is None else format(value, style) for value, style in values)
        table.add_row(printable(name), f"{each.codec} {each.rate} Hz × {each.channels}", *cells)
    return table

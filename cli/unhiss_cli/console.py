"""What the command prints. Progress and remarks go to standard error, results to standard output."""

import re
import sys
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table

from unhiss.metrics.table import BUILT_IN

# Names are users' text: no markup, and no control characters that a terminal would obey.
remarks = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
results = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 10_000)


def printable(text: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", str(text))


def remark(text: object, style: str | None = None) -> None:
    remarks.print(printable(text), style=style)


def complain(text: object) -> None:
    remark(f"error: {text}", "red")


def progress_bars() -> Progress:
    label = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=50))
    columns = (label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    return Progress(*columns, console=remarks, transient=True, disable=not remarks.is_terminal)


def print_table(rows: Sequence[Sequence[str]], caption: str = "", *, numbers: bool = True) -> None:
    """The first row has the headings. Columns of numbers that do not fit a terminal go on below."""
    columns = [[printable(cell) for cell in column] for column in zip(*rows, strict=True)]
    widths = [max(map(cell_len, column)) + 2 for column in columns]
    groups, used = [[0]], widths[0]
    for number in range(1, len(columns)):
        if numbers and used + widths[number] > results.width and groups[-1][1:]:
            groups, used = [*groups, [0]], widths[0]
        groups[-1].append(number)
        used += widths[number]
    for group in groups:
        heads = (Column(columns[each][0], justify="right" if numbers and each else "left") for each in group)
        table = Table(*heads, box=None)
        for row in zip(*(columns[each][1:] for each in group), strict=True):
            table.add_row(*row)
        results.print(table, *[""] * (group is not groups[-1]))
    if caption:
        results.print(printable(caption))


def print_scores(rows: dict[str, dict[str, float]]) -> None:
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    body = [
        [label, *(f"{row[name]:.{BUILT_IN[name].digits}f}" if name in row else "-" for name in names)]
        for label, row in rows.items()
    ]
    print_table([["", *names], *body])

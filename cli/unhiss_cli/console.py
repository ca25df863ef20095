"""What the command prints. Progress and remarks go to standard error, results to standard output."""

import re
import sys

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table

# Names are users' text: no markup, and no control characters that a terminal would obey.
remarks = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
results = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)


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


def print_scores(rows: dict[str, dict[str, float]]) -> None:
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    table = Table("", *(Column(name, justify="right") for name in names), box=None)
    for label, row in rows.items():
        cells = (f"{row[name]:.{3 if 'stoi' in name else 2}f}" if name in row else "-" for name in names)
        table.add_row(printable(label), *cells)
    results.print(table)

"""A table of text, under a row of headings, as Markdown, LaTeX or CSV. Cells may hold users' text."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from unhiss.base.atomic import atomic_path
from unhiss.base.spreadsheet import as_text

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"}

Table = Sequence[Sequence[str]]


def as_markdown(caption: str, tables: Iterable[Table]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\|*<>`\[&]|\b_|_\b", r"\\\g<0>", text)

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(map(escaped, cells)) + " |\n"

    ruled = ([head, ["---"] * len(head), *body] for head, *body in tables)
    return "\n".join([f"{escaped(caption)}\n", *("".join(map(line, table)) for table in ruled)])


def as_latex(caption: str, tables: Iterable[Table]) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells) + " \\\\\n"

    parts = [f"% {caption}\n"]
    for head, *body in tables:
        rows = "\\hline\n".join(["", line(head), "".join(map(line, body)), ""])
        parts.append(f"\\begin{{tabular}}{{l{'r' * (len(head) - 1)}}}\n{rows}\\end{{tabular}}\n")
    return "\n".join(parts)


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    cells = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(cells)
    return text.getvalue()


def write_texts(folder: Path, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        with atomic_path(folder / name) as scratch:
            scratch.write_text(text, "utf-8", errors="replace")

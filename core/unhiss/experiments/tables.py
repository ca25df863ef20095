"""Means, and paired differences from the baseline with their confidence intervals."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean, stdev

from pydantic import BaseModel, Field
from scipy.special import stdtrit

from unhiss.base.atomic import atomic_path
from unhiss.base.spreadsheet import as_text
from unhiss.experiments.recipe import UNPROCESSED, Recipe

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"}


@dataclass(frozen=True)
class Row:
    system: str
    noise: str
    snr_db: float
    clip: str
    scores: dict[str, float]


class Cell(BaseModel):
    metric: str
    system: str
    noise: str | None = Field(description="None, with snr_db, for the mean over all conditions.")
    snr_db: float | None
    mean: float | None
    missing: int
    difference: float | None = Field(description="From the baseline, over the clips that have both scores.")
    margin: float | None = Field(description="Half of the difference's 95% confidence interval (Student's t).")

    def __str__(self) -> str:
        digits = 3 if "stoi" in self.metric else 2
        text = "-" if self.mean is None else f"{self.mean:.{digits}f}"
        if self.difference is not None and self.margin is not None:
            text += f" ({self.difference:+.{digits}f} ± {self.margin:.{digits}f})"
        return text + (f" [{self.missing} missing]" if self.missing else "")


class Results(BaseModel):
    baseline: str
    clips: int
    cells: list[Cell]

    def table(self, metric: str) -> list[list[str]]:
        """A row for each system under a row of headings."""
        cells = [cell for cell in self.cells if cell.metric == metric]
        systems = list(dict.fromkeys(cell.system for cell in cells))
        headings = [f"{c.noise} {c.snr_db:g} dB" if c.noise else "mean" for c in cells if c.system == systems[0]]
        return [[metric, *headings], *([name, *(str(c) for c in cells if c.system == name)] for name in systems)]

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(cell.metric for cell in self.cells))

    @property
    def caption(self) -> str:
        return f"Means of {self.clips} clips. In brackets: paired difference from {self.baseline}, with 95% interval."

    def markdown(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return "| " + " | ".join(re.sub(r"[\\|*<>`\[&]|\b_|_\b", r"\\\g<0>", cell) for cell in cells) + " |\n"

        tables = ([head, ["---"] * len(head), *body] for head, *body in map(self.table, self.metrics))
        return "\n".join([f"{self.caption}\n", *("".join(map(line, table)) for table in tables)])

    def latex(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells) + " \\\\\n"

        parts = [f"% {self.caption}\n"]
        for head, *body in map(self.table, self.metrics):
            rows = "\\hline\n".join(["", line(head), "".join(map(line, body)), ""])
            parts.append(f"\\begin{{tabular}}{{l{'r' * (len(head) - 1)}}}\n{rows}\\end{{tabular}}\n")
        return "\n".join(parts)


def summarise(recipe: Recipe, rows: Sequence[Row]) -> Results:
    by_cell: dict[tuple[str, str, float], list[Row]] = defaultdict(list)
    for row in rows:
        by_cell[row.system, row.noise, row.snr_db].append(row)
    conditions = list(product(recipe.noises, recipe.snrs))

    def cell(metric: str, system: str, among: list[tuple[str, float]], noise: str | None, snr_db: float | None) -> Cell:
        own, others = ([row for each in among for row in by_cell[name, *each]] for name in (system, recipe.baseline))
        values = [row.scores[metric] for row in own if metric in row.scores]
        # A clip's conditions are not independent of each other, so each clip counts once.
        by_clip = defaultdict(list)
        for row, other in zip(own, others, strict=True):
            if system != recipe.baseline and metric in row.scores and metric in other.scores:
                by_clip[row.clip].append(row.scores[metric] - other.scores[metric])
        differences = list(map(fmean, by_clip.values()))
        count = len(differences)
        return Cell(
            metric=metric,
            system=system,
            noise=noise,
            snr_db=snr_db,
            mean=fmean(values) if values else None,
            missing=len(own) - len(values),
            difference=fmean(differences) if count else None,
            margin=stdtrit(count - 1, 0.975) * stdev(differences) / count**0.5 if count > 1 else None,
        )

    cells = []
    for metric, system in product(recipe.metrics, [UNPROCESSED, *(each.name for each in recipe.systems)]):
        cells += [cell(metric, system, [each], *each) for each in conditions]
        cells.append(cell(metric, system, conditions, None, None))
    return Results(baseline=recipe.baseline, clips=len(by_cell[UNPROCESSED, *conditions[0]]), cells=cells)


def write_all(folder: Path, results: Results, rows: Sequence[Row]) -> None:
    for name, text in {"table.md": results.markdown(), "table.tex": results.latex()}.items():
        with atomic_path(folder / name) as scratch:
            scratch.write_text(text, "utf-8")
    with (
        atomic_path(folder / "scores.csv") as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(["system", "noise", "snr_db", "clip", *results.metrics])
        for row in rows:
            labels = [as_text(row.system), as_text(row.noise), row.snr_db, as_text(row.clip)]
            writer.writerow([*labels, *map(row.scores.get, results.metrics)])

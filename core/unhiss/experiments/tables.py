"""Means, and paired differences from the baseline with their confidence intervals."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel, Field

from unhiss.experiments.recipe import UNPROCESSED, Recipe
from unhiss.metrics.markup import as_csv, as_latex, as_markdown, write_texts
from unhiss.metrics.statistics import mean_and_margin
from unhiss.metrics.table import all_metrics


@dataclass(frozen=True)
class Row:
    system: str
    noise: str
    snr_db: float
    clip: str
    scores: dict[str, float]
    seed: int = 0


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
        digits = all_metrics()[self.metric].digits
        text = "-" if self.mean is None else f"{self.mean:.{digits}f}"
        if self.difference is not None and self.margin is not None:
            text += f" ({self.difference:+.{digits}f} ± {self.margin:.{digits}f})"
        return text + (f" [{self.missing} missing]" if self.missing else "")


class Results(BaseModel):
    baseline: str
    clips: int
    repeats: int = 1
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
        seeds = f", and of {self.repeats} seeds where a system is trained" * (self.repeats > 1)
        paired = f"In brackets: paired difference from {self.baseline}, with 95% interval."
        return f"Means of {self.clips} clips{seeds}. {paired}"

    def markdown(self) -> str:
        return as_markdown(self.caption, map(self.table, self.metrics))

    def latex(self) -> str:
        return as_latex(self.caption, map(self.table, self.metrics))


def _grouped[Key](rows: Sequence[Row], metric: str, key: Callable[[Row], Key]) -> dict[Key, float]:
    groups = defaultdict(list)
    for row in rows:
        if metric in row.scores:
            groups[key(row)].append(row.scores[metric])
    return {name: fmean(values) for name, values in groups.items()}


def paired_difference(metric: str, own: Sequence[Row], others: Sequence[Row]) -> tuple[float | None, float | None]:
    """The mean, and a margin for the choice of clips and for the seeds of both systems."""
    mine, theirs = (_grouped(rows, metric, lambda row: (row.clip, row.noise, row.snr_db)) for rows in (own, others))
    # A clip's conditions are not independent of each other, so each clip counts once.
    by_clip = defaultdict(list)
    for key in mine:
        if key in theirs:
            by_clip[key[0]].append(mine[key] - theirs[key])
    difference, margin = mean_and_margin(list(map(fmean, by_clip.values())))
    by_seed = (list(_grouped(rows, metric, lambda row: row.seed).values()) for rows in (own, others))
    return difference, None if margin is None else math.hypot(
        margin, *(mean_and_margin(each)[1] or 0 for each in by_seed)
    )


def summarise(recipe: Recipe, rows: Sequence[Row]) -> Results:
    by_cell: dict[tuple[str, str, float], list[Row]] = defaultdict(list)
    for row in rows:
        by_cell[row.system, row.noise, row.snr_db].append(row)
    conditions = list(product(recipe.noises, recipe.snrs))

    def cell(metric: str, system: str, among: list[tuple[str, float]], noise: str | None, snr_db: float | None) -> Cell:
        own, others = ([row for each in among for row in by_cell[name, *each]] for name in (system, recipe.baseline))
        values = [row.scores[metric] for row in own if metric in row.scores]
        difference, margin = paired_difference(metric, own, others if system != recipe.baseline else [])
        return Cell(
            metric=metric,
            system=system,
            noise=noise,
            snr_db=snr_db,
            mean=fmean(values) if values else None,
            missing=len(own) - len(values),
            difference=difference,
            margin=margin,
        )

    cells = []
    for metric, system in product(recipe.metrics, [UNPROCESSED, *(each.name for each in recipe.systems)]):
        cells += [cell(metric, system, [each], *each) for each in conditions]
        cells.append(cell(metric, system, conditions, None, None))
    clips = len(by_cell[UNPROCESSED, *conditions[0]])
    return Results(baseline=recipe.baseline, clips=clips, repeats=recipe.repeats, cells=cells)


def write_all(folder: Path, results: Results, rows: Sequence[Row]) -> None:
    head = ["system", "noise", "snr_db", "clip", *results.metrics, "seed"]
    body = ([r.system, r.noise, r.snr_db, r.clip, *map(r.scores.get, results.metrics), r.seed] for r in rows)
    write_texts(
        folder, {"table.md": results.markdown(), "table.tex": results.latex(), "scores.csv": as_csv([head, *body])}
    )

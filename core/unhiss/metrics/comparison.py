"""Several systems in one table: means over the same files, and paired differences, with their intervals."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path

from pydantic import BaseModel, Field

from unhiss.base.errors import UsageError
from unhiss.base.progress import Progress, ignore
from unhiss.metrics.folders import Outcome, Scoring, evaluate_all, pair_up
from unhiss.metrics.markup import as_csv, as_latex, as_markdown, write_texts
from unhiss.metrics.report import Evaluation, Mean, Scores
from unhiss.metrics.scoring import DEFAULT_RECOGNISER
from unhiss.metrics.statistics import mean_and_margin
from unhiss.metrics.table import all_metrics, check_metrics
from unhiss.metrics.words import Recogniser, read_transcripts

INPUT = "input"


class Estimate(Mean):
    margin: float | None = Field(description="Half of the 95% confidence interval (Student's t over files).")

    def text(self, metric: str, sign: str = "") -> str:
        digits = all_metrics()[metric].digits
        if self.mean is None:
            return "-"
        margin = "" if self.margin is None else f" ± {self.margin:.{digits}f}"
        return f"{self.mean:{sign}.{digits}f}{margin}" + (f" [{self.missing} missing]" if self.missing else "")


class ScoredFile(Evaluation):
    system: str
    name: str


class Comparison(BaseModel):
    files: list[ScoredFile]
    errors: dict[str, str] = Field(description="By the file's name, which follows its system's if there are several.")
    missing: dict[str, list[str]] = Field(description="By system, the files for which it has no output.")
    skipped: list[str]
    expected: int
    compared: int = Field(description="The files that every system has. Means and differences are over these alone.")
    baseline: str | None
    means: dict[str, dict[str, Estimate]]
    differences: dict[str, dict[str, Estimate]]
    gaps: list[str] = Field(description="Why scores are missing.")

    @property
    def complete(self) -> bool:
        return bool(self.compared) and not (self.errors or self.missing)

    @property
    def metrics(self) -> list[str]:
        """Those that any file has."""
        rows = self.means.values()
        return [name for name in next(iter(rows)) if any(row[name].scored for row in rows)]

    @property
    def caption(self) -> str:
        files = f"{self.compared} file{'s' * (self.compared != 1)}"
        if self.compared < self.expected:
            files = f"only {self.compared} of the {self.expected} files, as outputs are missing or unusable"
        paired = f" Differences from {self.baseline} are paired by file." if self.differences else ""
        return f"Means of {files}{', with 95% intervals' * (self.compared > 1)}.{paired}"

    def table(self) -> list[list[str]]:
        """A row for each system and for each difference, under a row of headings."""
        names = self.metrics
        means = [[label, *(row[name].text(name) for name in names)] for label, row in self.means.items()]
        differences = [
            [f"{label} - {self.baseline}", *(row[name].text(name, "+") for name in names)]
            for label, row in self.differences.items()
        ]
        return [["", *names], *means, *differences]

    def markdown(self) -> str:
        return as_markdown(self.caption, [self.table()])

    def latex(self) -> str:
        return as_latex(self.caption, [self.table()])

    def csv(self) -> str:
        """The table as numbers, with a row for each system."""
        parts = ("", "_margin", "_missing", "_difference", "_difference_margin")
        rows: list[list[object]] = [["system", "files", *(name + part for name in self.metrics for part in parts)]]
        for label, row in self.means.items():
            rows.append([label, self.compared])
            for name in self.metrics:
                own, paired = row[name], self.differences.get(label, {}).get(name)
                rows[-1] += [own.mean, own.margin, own.missing, paired and paired.mean, paired and paired.margin]
        return as_csv(rows)

    def save(self, folder: str | PathLike[str]) -> None:
        """The table in its three forms, and each file's scores."""
        names, rows = self.metrics, list[list[object]]()
        for each in self.files:
            for label, scores in ((INPUT, each.input), (each.system, each.output)):
                rows += [[label, each.name, *map(scores.values().get, names)]] if scores else []
        tables = {"table.md": self.markdown(), "table.tex": self.latex(), "table.csv": self.csv()}
        write_texts(Path(folder), tables | {"scores.csv": as_csv([["system", "file", *names], *rows])})


def estimate(metric: str, rows: Sequence[Scores], others: Sequence[Scores] | None = None) -> Estimate:
    """Of the rows' score, or of its difference from the others'. Word errors count by the word, not by the file."""
    values, weights = [], []
    for row, other in zip(rows, others or rows, strict=True):
        own, theirs = row.values().get(metric), other.values().get(metric)
        if own is not None and theirs is not None:
            values.append(own - theirs if others else own)
            weights.append(row.words or 1 if metric == "wer" else 1)
    mean, margin = mean_and_margin(values, weights)
    return Estimate(mean=mean, margin=margin, scored=len(values), missing=len(rows) - len(values))


def compare(
    enhanced: Mapping[str, str | PathLike[str]],
    *,
    clean: str | PathLike[str] | None = None,
    noisy: str | PathLike[str] | None = None,
    baseline: str | None = None,
    metrics: Collection[str] | None = None,
    also: Collection[str] = (),
    transcripts: str | PathLike[str] | None = None,
    recogniser: Recogniser = DEFAULT_RECOGNISER,
    jobs: int = 1,
    progress: Progress = ignore,
) -> Comparison:
    """Score each system's file or folder, by its name. The baseline is the first of several, or else the input."""
    labels = [*([INPUT] if noisy else []), *enhanced]
    if not enhanced or len(set(labels)) < len(labels):
        raise UsageError(f"give one system or more, and call none of them {INPUT}")
    if baseline is not None and baseline not in labels:
        raise UsageError(f"the baseline must be one of {', '.join(labels)}")
    for names in (metrics or (), also):
        check_metrics(names)
    words = read_transcripts(Path(transcripts)) if transcripts else None
    systems = {name: Path(path) for name, path in enhanced.items()}
    utterances = pair_up(systems, Path(clean) if clean else None, Path(noisy) if noisy else None, words)
    scoring = Scoring(metrics, [*also, "wer"] if transcripts else also, recogniser, words is not None)
    outcomes: list[Outcome] = []
    for done, found in enumerate(evaluate_all(utterances, scoring, jobs), 1):
        outcomes += found
        progress(done / len(utterances))
    first = next(iter(enhanced)) if len(enhanced) > 1 else INPUT if noisy else None
    return _summarise(outcomes, labels, list(enhanced), baseline or first, metrics is None and not clean)


def _summarise(
    outcomes: Sequence[Outcome], labels: list[str], systems: list[str], baseline: str | None, no_reference: bool
) -> Comparison:
    shared = [{name: each.scored[name][1] for name in systems} for each in outcomes if len(each.scored) == len(systems)]

    def scores_of(label: str) -> list[Scores]:
        found = (each[label].output if label in systems else each[systems[0]].input for each in shared)
        return [scores for scores in found if scores]

    rows = {label: scores_of(label) for label in labels}
    tried = {name for found in rows.values() for scores in found for name in (*scores.values(), *scores.missing)}
    names = [
        name for name, each in all_metrics().items() if name in tried and not (no_reference and each.needs_reference)
    ]
    gaps = Counter((label, *gap) for label in labels for scores in rows[label] for gap in scores.missing.items())
    missing = {name: [each.name for each in outcomes if name in each.missing] for name in systems}
    return Comparison(
        files=[
            ScoredFile(system=system, name=name, **dict(scores))
            for each in outcomes
            for system, (name, scores) in each.scored.items()
        ],
        errors={
            f"{system}/" * (len(systems) > 1) + failure.name: failure.message
            for each in outcomes
            for system, failure in each.failed.items()
        },
        missing={name: files for name, files in missing.items() if files},
        skipped=[path for each in outcomes for path in each.skipped],
        expected=sum(each.expected for each in outcomes),
        compared=len(shared),
        baseline=baseline,
        means={label: {name: estimate(name, rows[label]) for name in names} for label in labels},
        differences={
            label: {name: estimate(name, rows[label], rows[baseline]) for name in names}
            for label in systems
            if baseline and label != baseline
        },
        gaps=[
            f"no {name} for {count} of {len(shared)} files of {label}: {reason}"
            for (label, name, reason), count in gaps.items()
            if name in names
        ],
    )

"""`unhiss evaluate`."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unhiss.base.process import available_cores, limit_threads
from unhiss.metrics.report import DNSMOS, METRICS, Evaluation, means
from unhiss_cli.console import complain, print_scores, progress_bars, remark
from unhiss_cli.parameters import JobsOption, JsonOption

if TYPE_CHECKING:
    from unhiss.metrics.report import Mean


def evaluate(
    enhanced: Annotated[Path, typer.Option(exists=True, help="The file or folder to score.")],
    clean: Annotated[Path | None, typer.Option(exists=True, help="Its clean reference, paired by name.")] = None,
    noisy: Annotated[
        Path | None, typer.Option(exists=True, help="The input: scored too, and gives SIR and SAR.")
    ] = None,
    dnsmos: Annotated[bool, typer.Option("--dnsmos", help="Add DNSMOS, an estimate that needs no reference.")] = False,
    jobs: JobsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score enhanced speech against clean speech. With no reference, estimate the level of the noise."""
    limit_threads(1)
    from unhiss.metrics.folders import evaluate_all, pair_up

    pairs = pair_up(enhanced, clean, noisy)
    scored: dict[str, Evaluation] = {}
    errors: dict[str, str] = {}
    with progress_bars() as bars:
        outcomes = bars.track(
            evaluate_all(pairs, jobs or available_cores(), dnsmos=dnsmos), len(pairs), description="scoring"
        )
        for pair, outcome in zip(pairs, outcomes, strict=True):
            if isinstance(outcome, Evaluation):
                scored[pair.name] = outcome
                for note in outcome.notes:
                    remark(f"note: {pair.name}: {note}", "yellow")
            elif outcome is None:
                remark(f"skipped {pair.name}: not a recording", "dim")
            else:
                errors[pair.name] = outcome
                complain(outcome)

    names = (*(METRICS if clean else ()), "noise_db", *(DNSMOS if dnsmos else ()))
    sides = ("input", "output") if noisy else ("output",)
    summary = {side: means((getattr(each, side) for each in scored.values()), names) for side in sides}
    if as_json:
        files = [{"name": name} | each.model_dump() for name, each in scored.items()]
        print(json.dumps({"files": files, "errors": errors, "means": summary}, default=lambda mean: mean.model_dump()))
    elif scored:
        _print_summary(summary, list(scored.values()))
    raise typer.Exit(1 if errors or not scored else 0)


def _print_summary(summary: dict[str, dict[str, Mean]], evaluations: list[Evaluation]) -> None:
    print_scores(
        {
            side: {name: each.mean for name, each in row.items() if each.mean is not None}
            for side, row in summary.items()
        }
    )
    for side in summary:
        gaps = Counter(gap for each in evaluations for gap in getattr(each, side).missing.items())
        for (name, reason), count in gaps.items():
            remark(f"no {name} for {count} of {len(evaluations)} {side}s: {reason}", "dim")

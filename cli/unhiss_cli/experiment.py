"""`unhiss experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from unhiss.base.process import available_cores, keep_freed_memory, limit_threads
from unhiss_cli.console import progress_bars, remark
from unhiss_cli.parameters import DeviceOption, JobsOption


def experiment(
    recipe: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A TOML file.")],
    data: Annotated[
        Path, typer.Option(exists=True, file_okay=False, help="The folder that the recipe's paths are in.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", file_okay=False, help="For scores, tables and plots.")],
    mixtures: Annotated[
        bool, typer.Option("--mixtures", help="Only write the clips to score, for another program to clean.")
    ] = False,
    jobs: JobsOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Train and compare methods as a recipe lays out. Run again, it does only what is missing or changed."""
    from unhiss.experiments.recipe import read_recipe

    plan = read_recipe(recipe)
    limit_threads(jobs or available_cores())
    keep_freed_memory()
    from unhiss.experiments import runner
    from unhiss.experiments.corpora import FolderCorpora

    if mixtures:
        folder = runner.write_mixtures(plan, FolderCorpora(data), output)
        remark(f"wrote the mixtures to {folder / 'noisy'}, and their speech to {folder / 'clean'}")
        return

    with progress_bars() as bars:
        bar = bars.add_task("starting", total=1)
        results = runner.experiment(
            plan,
            data,
            output,
            device=device,
            report=lambda at: bars.update(bar, completed=at.fraction, description=at.stage),
        )
    print(results.markdown())
    remark(f"wrote scores, tables and plots to {output}")

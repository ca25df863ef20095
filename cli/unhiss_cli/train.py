"""`unhiss train`."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from unhiss.base.errors import UsageError
from unhiss.base.process import available_cores, keep_freed_memory, limit_threads
from unhiss.methods.table import METHODS
from unhiss_cli.console import print_scores, progress_bars, remark, remarks
from unhiss_cli.parameters import DeviceOption, JobsOption, OverwriteOption, check_new_file

_TRAINABLE = ", ".join(name for name, method in METHODS.items() if method.trainable)


def parse_assignments(assignments: list[str]) -> dict[str, object]:
    """Values are read as TOML where they are that, and otherwise as plain text."""
    settings: dict[str, object] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UsageError(f"write --set KEY=VALUE, not {assignment!r}")
        settings[key] = text
        with suppress(tomllib.TOMLDecodeError):
            settings[key] = tomllib.loads(f"value = {text}")["value"]
    return settings


def train(
    method: Annotated[str, typer.Argument(help=f"{_TRAINABLE}, or that of a plug-in.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    recordings: Annotated[
        list[Path] | None,
        typer.Option(help="Noisy recordings, all that masknet needs: a file, folder or archive. May be repeated."),
    ] = None,
    speech: Annotated[list[Path] | None, typer.Option(help="Clean speech, likewise.")] = None,
    noise: Annotated[list[Path] | None, typer.Option(help="Noise alone, to mix with that.")] = None,
    clean: Annotated[list[Path] | None, typer.Option(help="Or pairs: the clean side.")] = None,
    noisy: Annotated[list[Path] | None, typer.Option(help="Their noisy side, under the same names.")] = None,
    rooms: Annotated[
        list[Path] | None, typer.Option(help="Measured impulse responses, for a network's scenes. May be repeated.")
    ] = None,
    sample_rate: Annotated[int | None, typer.Option(metavar="HZ", help="By default 16000.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same model.")] = 0,
    minutes: Annotated[float | None, typer.Option(help="Time for a neural method to learn in.")] = None,
    start_from: Annotated[str | None, typer.Option("--from", metavar="MODEL", help="Start from this model.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting of the method.")
    ] = None,
    noise_as_is: Annotated[bool, typer.Option("--noise-as-is", help="Leave no speech out of the noise.")] = False,
    jobs: JobsOption = None,
    device: DeviceOption = "auto",
    overwrite: OverwriteOption = False,
) -> None:
    """Learn a model from recordings, from speech and noise, or from pairs. Started again, a run carries on."""
    check_new_file(output, overwrite)
    settings = parse_assignments(assignments or [])
    limit_threads(jobs or available_cores())
    keep_freed_memory()
    from unhiss.base.atomic import scratch_beside
    from unhiss.methods.catalogue import DEFAULT_MODEL
    from unhiss.training import trainer
    from unhiss.training.run import TrainingProgress

    with scratch_beside(output) as scratch:
        scratch.touch()  # Find out now, and not after hours, if the folder cannot be written to.
    checkpoint, warned = output.with_name(f"{output.name}.checkpoint"), list[str]()
    with progress_bars() as bars:
        bar = bars.add_task("starting", total=1)

        def report(progress: TrainingProgress) -> None:
            warned.extend(progress.warnings)
            for warning in progress.warnings:
                remark(f"warning: {warning}", "yellow")
            loss = "" if progress.loss is None else f", loss {progress.loss:.4f}"
            bars.update(bar, completed=progress.fraction, description=progress.stage + loss)
            if progress.validation_loss is not None and not remarks.is_terminal:
                remark(f"{progress.fraction:.0%}, step {progress.step}{loss}, held out {progress.validation_loss:.4f}")

        model = trainer.train(
            method,
            speech=speech or [],
            noise=noise or [],
            recordings=recordings or [],
            clean=clean or [],
            noisy=noisy or [],
            rooms=rooms or [],
            settings=settings,
            sample_rate=sample_rate,
            seed=seed,
            minutes=minutes,
            start_from=start_from,
            noise_as_is=noise_as_is,
            checkpoint=checkpoint,
            device=device,
            report=report,
        )
    model.save(output)
    checkpoint.unlink(missing_ok=True)
    for note in model.header.notes:
        if note not in warned:
            remark(f"note: {note}", "yellow")
    if scores := model.header.validation:
        baseline = {start_from or DEFAULT_MODEL: scores.baseline} if scores.baseline else {}
        print_scores({"noisy": scores.input} | baseline | {"this model": scores.output})
        remark(f"{scores.verdict} ({scores.mixtures} mixture{'s' * (scores.mixtures != 1)})")
    remark(f"wrote {output}")

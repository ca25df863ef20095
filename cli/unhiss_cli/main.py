"""The `unhiss` command. Commands import what they need when they run, so that `--help` stays quick."""

import io
import os
import sys
from typing import Annotated

import typer

import unhiss
from unhiss.base.errors import UnhissError, UsageError
from unhiss.base.process import exit_quickly
from unhiss_cli import catalogue, enhance, evaluate, experiment, inspect, service, train
from unhiss_cli.console import complain

app = typer.Typer(
    help="Remove noise from recorded speech.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(enhance.enhance, inspect.inspect, train.train, evaluate.evaluate, experiment.experiment),
    *(catalogue.models, catalogue.metrics, catalogue.export),
    *(service.serve, service.worker, service.check_worker, service.migrate, service.backup, service.restore),
):
    app.command()(command)
app.add_typer(service.keys, name="keys")
app.add_typer(service.locations, name="locations")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"unhiss {unhiss.__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_show_version)] = False,
) -> None:
    pass


def _use_utf8() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # No name beyond ASCII could be opened, and only a fresh start changes that.
        os.execve(sys.executable, [sys.executable, "-Xutf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal gets what it can show.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")


def main() -> None:
    _use_utf8()
    exit_quickly()
    try:
        app(prog_name="unhiss")
    except UnhissError as error:
        complain(error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(1)

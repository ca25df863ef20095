"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from unhiss.base.errors import UsageError, as_usage_error
from unhiss.base.settings import Device
from unhiss.pipeline.options import EnhanceOptions

DeviceOption = Annotated[Device, typer.Option(help="auto takes a GPU if there is one.")]
JobsOption = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Cores to use. By default, all.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace existing output files.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]


def check_new_file(output: Path, overwrite: bool) -> None:
    if output.is_dir() or (output.exists() and not overwrite):
        raise UsageError(f"{output} exists already; name a new file, or give --overwrite")


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    """A switch, a choice, or a text that the options' own validation reads."""
    kinds = (field.annotation, *get_args(field.annotation))
    kind: Any = next((each for each in kinds if each is bool or get_origin(each) is Literal), str)
    extra: Any = field.json_schema_extra
    flag = name.replace("_", "-")
    option = typer.Option(
        f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}",
        help=field.description,
        metavar=extra["x-option"]["metavar"],
    )
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def with_enhance_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each of EnhanceOptions, which reach it together as `options`."""
    flags = [_flag(name, field) for name, field in EnhanceOptions.model_fields.items()]

    @wraps(command)
    def with_flags(**arguments: object) -> None:
        with as_usage_error():
            given = {flag.name: value for flag in flags if (value := arguments.pop(flag.name)) is not None}
            options = EnhanceOptions.model_validate(given)
        command(**arguments, options=options)

    parameters = [each for each in inspect.signature(command).parameters.values() if each.name != "options"] + flags
    vars(with_flags)["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags

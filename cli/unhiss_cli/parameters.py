"""Options that several commands share."""

from typing import Annotated

import typer

from unhiss.methods.interface import Device

DeviceOption = Annotated[Device, typer.Option(help="auto takes a GPU if there is one.")]
JobsOption = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Cores to use. By default, all.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace existing output files.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]

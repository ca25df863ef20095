"""`unhiss models`, `unhiss metrics` and `unhiss export`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from unhiss_cli.console import print_table, remark
from unhiss_cli.parameters import JsonOption, OverwriteOption, check_new_file


def models(
    files: Annotated[list[str] | None, typer.Argument(metavar="[MODEL]...", help="Describe these instead.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the models that are ready to use and the methods that can be trained, those of plug-ins too."""
    from unhiss.methods.catalogue import DEFAULT_MODEL, bundled_headers, load_model, summary_of
    from unhiss.methods.table import all_methods

    headers = {name: load_model(name).header for name in files} if files else bundled_headers()
    methods = {name: each.summary for name, each in all_methods().items() if each.trainable and not files}
    if as_json:
        described = [
            {"name": name, "default": name == DEFAULT_MODEL} | each.model_dump() for name, each in headers.items()
        ]
        trainable = [{"name": name, "summary": summary} for name, summary in methods.items()]
        print(json.dumps({"models": described, "methods": trainable}))
        return
    rows = [
        [
            name + " (default)" * (name == DEFAULT_MODEL),
            each.method,
            str(each.sample_rate or "any"),
            summary_of(name, each),
        ]
        for name, each in headers.items()
    ]
    print_table([["model", "method", "rate", ""], *rows], numbers=False)
    for name in files or ():
        for note in headers[name].notes:
            remark(f"note: {name}: {note}", "yellow")
    if methods:
        print()
        print_table([["method to train", ""], *map(list, methods.items())], numbers=False)


def metrics() -> None:
    """List the scores, those of plug-ins too."""
    from unhiss.metrics.table import all_metrics

    rows = [
        [name, each.unit, "higher" if each.higher_is_better else "lower", each.summary]
        for name, each in all_metrics().items()
    ]
    print_table([["score", "unit", "better", ""], *rows], numbers=False)


def export(
    model: Annotated[str, typer.Argument(help="A network: a bundled name or a file.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.onnx")],
    sample_rate: Annotated[
        int | None, typer.Option(metavar="HZ", help="Of the audio that the graph takes. By default, the model's.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a model as one ONNX graph from noisy samples to clean ones, which needs no unhiss to run."""
    check_new_file(output, overwrite)
    from unhiss.pipeline.export.graph import export as write_graph

    rate = write_graph(model, output, sample_rate=sample_rate)
    remark(f"wrote {output}; its input `noisy` and its output `clean` are float32 (batch, samples) at {rate} Hz")

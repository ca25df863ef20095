"""Measuring the ranges within which a network's maps are rounded to 8 bits."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from unhiss.base.arrays import Floats, Tensors
from unhiss.methods.devices import open_session
from unhiss.methods.neural.int8 import rounded_maps
from unhiss.methods.neural.layers import Design
from unhiss.methods.neural.onnx_graph import serialised, trace

_COVERED = 0.97  # Of the examples, the share whose every value fits. A range for the rest would coarsen all.


def measure_ranges(design: Design, tensors: Tensors, examples: Iterable[Tensors]) -> Floats:
    graph = trace(design).holding(tensors)
    names = rounded_maps(graph)
    session = open_session(serialised(replace(graph, outputs=names)), "cpu")
    extremes = [
        [(-each.min(), each.max()) for each in session.run(names, {name: rows[None] for name, rows in inputs.items()})]
        for inputs in examples
    ]
    ranges: Floats = (np.quantile(extremes, _COVERED, axis=0).clip(min=0) * [-1, 1]).astype(np.float32)
    return ranges

"""A network with all that surrounds it, as one ONNX graph from samples to samples.

The steps mirror the numpy of `features`, `masknet`, `progressive` and two stages. A test holds them together.
"""

from collections.abc import Callable
from functools import reduce
from operator import add
from os import PathLike
from pathlib import Path

import numpy as np

from unhiss.audio.level import TINY
from unhiss.audio.stft import frame_size
from unhiss.base.atomic import atomic_path
from unhiss.base.errors import UsageError
from unhiss.base.settings import MAX_RATE_HZ, MIN_RATE_HZ
from unhiss.methods.catalogue import ModelLike, load_model
from unhiss.methods.interface import TOP_BAND
from unhiss.methods.model import Model
from unhiss.methods.neural import features, progressive
from unhiss.methods.neural.enhancer import CleaningDesign, network_graph
from unhiss.methods.neural.masknet import TAPS, Masknet, cleaning_design
from unhiss.methods.neural.settings import DnnSettings, MasknetSettings
from unhiss.methods.onnx_file import onnx_file
from unhiss.methods.table import METHODS
from unhiss.pipeline.export.tensors import Complex, Program, Tensor, Transform, interleaved
from unhiss.pipeline.stages import offset

RunNetwork = Callable[[CleaningDesign, dict[str, Tensor]], dict[str, Tensor]]


def _local_power(power: Tensor, radius: int) -> tuple[Tensor, Tensor]:
    """Whether each frame has any sound, and the square of `local_level`."""
    total = power.total()
    live = total.apply("Sign")
    return live, total.local_mean(live, radius) + TINY


def _band_features(power: Tensor, weights: np.ndarray, typical: Tensor, live: Tensor, radius: int) -> Tensor:
    log_power = (power @ (weights / weights.sum(1, keepdims=True)).T + typical * features.FLOOR).apply("Log")
    relative = log_power - typical.apply("Log")
    floor = (live * log_power.local_mean(live, features.SMOOTHING_RADIUS)).local_minimum(radius)
    return interleaved(
        [
            relative * 0.25 + 1,
            live * (log_power - log_power.local_mean(live, radius)) * 0.4,
            live * (log_power - floor).apply("Min", 16) * 0.35 - 1,
            (relative * 0.2).apply("Exp") * 1.5 - 0.8,
        ]
    )


def _bin_features(spectrum: Complex, typical: Tensor, present: int, count: int) -> Tensor:
    floor = typical * features.FLOOR
    parts = [((spectrum.power() + floor) / typical).apply("Log") * 0.25 + 1]
    for axis in (1, 2):
        turn = spectrum * spectrum.each("shifted", -1, axis=axis).conjugate()
        size = turn.magnitude() + floor
        parts += [turn.real / size, turn.imaginary / size]
    return interleaved(parts) * (np.arange(count * len(parts)) < present * len(parts))


def _masknet(design: Masknet, spectrum: Complex, present: int, run: RunNetwork) -> Complex:
    main, count, radius = design.main_bins, design.filtered_bins, design.radius
    live, level = _local_power(spectrum.power().cut(0, main), radius)
    highest = level.apply("ReduceMax", [1])
    scaled, typical = spectrum.each("__truediv__", highest.apply("Sqrt")), level / highest / main + 1e-25
    power = scaled.power()
    inputs = {"bands": _band_features(power.cut(0, main), design.to_bins, typical, live, radius)}
    if design.top_to_bins is not None:
        inputs["top_bands"] = _band_features(power.cut(main), design.top_to_bins, typical, live, radius)
    if count:
        inputs["bins"] = _bin_features(scaled.each("cut", 0, count), typical, present, count)
    outputs, filtered = run(design, inputs), spectrum

    if count:
        terms = (
            Complex(*(outputs["taps"].cut(2 * number + part, step=2 * len(TAPS)) for part in (0, 1)))
            * spectrum.each("shifted", higher, axis=2).each("cut", 0, count).each("shifted", later, axis=1)
            for number, (later, higher) in enumerate(TAPS)
        )
        filtered += reduce(add, terms).each("padded", 0, design.bins - count)
    gain = outputs["gain"]
    if design.top_to_bins is not None:
        gain = gain.apply("Concat", outputs["top_gain"] @ design.top_to_bins, axis=2)
    result = filtered * gain
    if "room" in outputs:
        shown, spread = min(main, present), np.eye(main, design.bins)
        spread[shown + -shown // 8 : shown, main:] = 1 / -(-shown // 8)  # The top follows the highest eighth.
        result += (spectrum - result) * (outputs["room"] @ spread)
    return result


def _progressive(design: progressive.Progressive, spectrum: Complex, run: RunNetwork) -> Complex:
    live, level = _local_power(spectrum.power(), design.radius)
    relative = spectrum.magnitude() / (level / design.bins).apply("Sqrt")
    log = (relative + progressive.FLOOR).apply("Log") * 0.5 + 0.7
    mean, frames = log.local_mean(live, design.radius), log.apply("Shape", start=1, end=2).apply("Squeeze")
    places, last = log.program.add("Range", np.int64(0), frames, np.int64(1)), frames - np.int64(1)

    def neighbour(step: int) -> Tensor:
        return log.apply("Gather", (places + np.int64(step)).apply("Clip", np.int64(0), last), axis=1)

    seen, covered = [log], 0
    for span in design.spans:
        steps = range(covered + 1, covered + span + 1)
        seen += [reduce(add, (neighbour(side * step) for step in steps)) / span for side in (-1, 1)]
        covered += span
    context = log.program.add("Concat", *(each - mean for each in seen), mean, axis=2) * 2
    return spectrum * run(design, {"context": context, "noisy": relative})["gain"]


def _centred(samples: Tensor, rate: int) -> Tensor:
    """(batch, samples) without their offset."""
    size = round(offset.STEP_SECONDS * rate)
    steps = samples.in_rows(size)
    sums, counts = steps.total(), (samples * 0 + 1).in_rows(size).total()
    spreads = steps.cut(0, 1) - sums / counts

    def around(values: Tensor) -> Tensor:
        return values.pooled("AveragePool", 2 * offset.RADIUS, count_include_pad=1)

    mean, power = around(sums) / around(counts), around(counts * spreads * spreads) / around(counts)
    edges = mean * (power * -(offset.CHANCE**2) / (mean * mean + TINY) + 1).apply("Relu")
    first, last = edges.cut(0, -1, axis=1), edges.cut(1, axis=1)
    return samples - (first + (last - first) * (np.arange(size) / size)).flattened(samples)


def _graph(model: Model, rate: int) -> bytes:
    program, settings, size = Program(), model.settings, frame_size(model.frame_seconds, rate)

    def run(design: CleaningDesign, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        network = network_graph(design, model.tensors, in_int8=isinstance(settings, MasknetSettings) and settings.int8)
        renamed = {name: value.name for name, value in inputs.items()}
        program.steps += [
            step._replace(inputs=[renamed.get(each, each) for each in step.inputs]) for step in network.steps
        ]
        program.constants |= network.constants
        return {name: Tensor(program, name) for name in network.outputs}

    noisy, transform = _centred(Tensor(program, "noisy"), rate), Transform(program, size, settings.window)
    # The filter does not depend on the level, and at this one every power fits single precision.
    peak = noisy.apply("Abs").apply("ReduceMax", [1]).apply("Max", TINY)
    spectrum, present = transform.forward(noisy / peak), model.shown_bins(size)
    shown = spectrum.each("cut", 0, present)
    whole = shown.each("padded", 0, (model.header.bins or 0) - present)
    if isinstance(settings, MasknetSettings):
        cleaned = _masknet(cleaning_design(model.header, settings), whole, present, run).each("cut", 0, present)
    else:
        assert isinstance(settings, DnnSettings)
        cleaned = _progressive(progressive.Progressive(model.header, settings), whole, run).each("cut", 0, present)
    if present <= size // 2:
        top = [round(share * present) for share in TOP_BAND]
        after, before = (each.magnitude().cut(*top).total() for each in (cleaned, shown))
        cleaned = cleaned.joined(spectrum.each("cut", present) * (after / (before + TINY)).apply("Min", 1))
    noisy.apply("Sub", transform.inverse(spectrum - cleaned, noisy) * peak, name="clean")
    shape = ["batch", "samples"]
    about = {"sample_rate": str(rate), "method": model.header.method}
    return onnx_file(program.steps, program.constants, {"noisy": shape}, ["clean"], output_shape=shape, about=about)


def export(model: ModelLike, path: str | PathLike[str], *, sample_rate: int | None = None) -> int:
    """Write the graph for audio at `sample_rate`, by default the model's own. Returns that rate."""
    model = load_model(model)
    networks = [name for name, method in METHODS.items() if method.neural]
    if model.header.method not in networks:
        raise UsageError(f"only a network can be exported ({', '.join(networks)}), and this is {model.header.method}")
    rate = model.header.sample_rate if sample_rate is None else sample_rate
    if not rate or not MIN_RATE_HZ <= rate <= MAX_RATE_HZ:
        raise UsageError(f"the sample rate must be from {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz")
    with atomic_path(Path(path)) as scratch:
        scratch.write_bytes(_graph(model, rate))
    return rate

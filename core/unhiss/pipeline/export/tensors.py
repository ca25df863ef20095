"""Arithmetic on tensors of free size, written down as ONNX steps: the parts of cleaning that numpy otherwise does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unhiss.audio.stft import windows
from unhiss.base.arrays import Tensors
from unhiss.base.settings import Window
from unhiss.methods.onnx_file import Step

_END = 2**62
_FLOAT = 1  # ONNX's number for float32.


@dataclass
class Program:
    steps: list[Step] = field(default_factory=list)
    constants: Tensors = field(default_factory=dict)

    def value(self, given: Any) -> Tensor:
        """A list is of whole numbers. Other numbers are float32."""
        if isinstance(given, Tensor):
            return given
        name = f"number:{len(self.constants)}"
        self.constants[name] = np.array(given, np.int64 if isinstance(given, list | np.int64) else np.float32)
        return Tensor(self, name)

    def add(self, operation: str, *inputs: Any, name: str = "", **attributes: Any) -> Tensor:
        name = name or f"wave:{len(self.steps)}"
        self.steps.append(Step(operation, [self.value(each).name for each in inputs], name, attributes))
        return Tensor(self, name)


@dataclass(frozen=True)
class Tensor:
    """(batch, frames, values), unless a method says otherwise."""

    program: Program
    name: str

    def apply(self, operation: str, *others: Any, **attributes: Any) -> Tensor:
        return self.program.add(operation, self, *others, **attributes)

    def __add__(self, other: Any) -> Tensor:
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> Tensor:
        return self.apply("Sub", other)

    def __mul__(self, other: Any) -> Tensor:
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> Tensor:
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> Tensor:
        return self.apply("MatMul", other)

    def cut(self, start: int, stop: int | None = None, *, axis: int = 2, step: int = 1) -> Tensor:
        return self.apply("Slice", [start], [_END if stop is None else stop], [axis], [step])

    def padded(self, before: int, after: int, *, axis: int = 2) -> Tensor:
        return self.apply(
            "Pad", [before * (each == axis) for each in range(3)] + [after * (each == axis) for each in range(3)]
        )

    def shifted(self, by: int, *, axis: int) -> Tensor:
        """Each place gets the value `by` places on, or zero."""
        return self.padded(-by, by, axis=axis) if by <= 0 else self.cut(by, axis=axis).padded(0, by, axis=axis)

    def total(self) -> Tensor:
        return self.apply("ReduceSum", [2])

    def in_rows(self, size: int, margin: int = 0) -> Tensor:
        """(batch, samples) to rows of `size`, filled up with zeros, and with `margin` more at each end."""
        rest = self.apply("Shape", start=1).apply("Neg").apply("Mod", [size]).apply("Add", [margin])
        return self.apply("Pad", self.program.add("Concat", [0, margin, 0], rest, axis=0)).apply(
            "Reshape", [0, -1, size]
        )

    def flattened(self, like: Tensor) -> Tensor:
        """Rows to (batch, samples), as long as `like`."""
        return self.apply("Reshape", [0, -1]).apply("Slice", [0], like.apply("Shape", start=1), [1])

    def pooled(self, operation: str, size: int, **attributes: int) -> Tensor:
        """Over `size` frames around each or, if that is even, around each edge of a frame."""
        turned = self.apply("Transpose", perm=[0, 2, 1])
        pooled = turned.apply(operation, kernel_shape=[size], pads=[size // 2] * 2, **attributes)
        return pooled.apply("Transpose", perm=[0, 2, 1])

    def local_mean(self, live: Tensor, radius: int) -> Tensor:
        """As `audio.level.local_mean`. `live` is 0 or 1 for each frame."""
        total, count = (each.pooled("AveragePool", 2 * radius + 1, count_include_pad=1) for each in (self * live, live))
        return total / count.apply("Max", 1 / (2 * radius + 1))

    def local_minimum(self, radius: int) -> Tensor:
        return self.apply("Neg").pooled("MaxPool", 2 * radius + 1).apply("Neg")


def interleaved(parts: Sequence[Tensor]) -> Tensor:
    """Each place's values side by side."""
    first, *others = (each.apply("Unsqueeze", [3]) for each in parts)
    return first.apply("Concat", *others, axis=3).apply("Reshape", [0, 0, -1])


@dataclass(frozen=True)
class Complex:
    real: Tensor
    imaginary: Tensor

    def each(self, method: str, *arguments: Any, **options: Any) -> Complex:
        return Complex(*(getattr(part, method)(*arguments, **options) for part in (self.real, self.imaginary)))

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imaginary + other.imaginary)

    def __sub__(self, other: Complex) -> Complex:
        return Complex(self.real - other.real, self.imaginary - other.imaginary)

    def __mul__(self, other: Complex | Tensor) -> Complex:
        if isinstance(other, Tensor):
            return self.each("__mul__", other)
        a, b, c, d = self.real, self.imaginary, other.real, other.imaginary
        return Complex(a * c - b * d, a * d + b * c)

    def conjugate(self) -> Complex:
        return Complex(self.real, self.imaginary.apply("Neg"))

    def power(self) -> Tensor:
        return self.real * self.real + self.imaginary * self.imaginary

    def magnitude(self) -> Tensor:
        return self.power().apply("Sqrt")

    def joined(self, other: Complex) -> Complex:
        return Complex(
            self.real.apply("Concat", other.real, axis=2), self.imaginary.apply("Concat", other.imaginary, axis=2)
        )


class Transform:
    """`audio.stft` as matrix products, which every runtime has. The graph works its matrices out when it is loaded."""

    def __init__(self, program: Program, size: int, window: Window) -> None:
        self._size, self._hop = size, size // 2
        self._analysis, self._synthesis = windows(size, window)
        turns = program.add("Mul", [[each] for each in range(size)], list(range(self._hop + 1))).apply("Mod", [size])
        angles = turns.apply("Cast", to=_FLOAT) * (-2 * np.pi / size)
        self._basis = Complex(angles.apply("Cos"), angles.apply("Sin"))

    def forward(self, samples: Tensor) -> Complex:
        """From (batch, samples)."""
        hops = samples.in_rows(self._hop, self._hop)
        frames = hops.cut(0, -1, axis=1).apply("Concat", hops.cut(1, axis=1), axis=2) * self._analysis
        return Complex(frames @ self._basis.real, frames @ self._basis.imaginary)

    def inverse(self, spectrum: Complex, like: Tensor) -> Tensor:
        """To (batch, samples), as long as `like`."""
        hop, basis = self._hop, self._basis.each("apply", "Transpose")
        weighted = spectrum.each("__mul__", np.r_[1, np.full(hop - 1, 2), 1] / self._size)
        frames = (weighted.real @ basis.real + weighted.imaginary @ basis.imaginary) * self._synthesis
        hops = frames.cut(0, -1, axis=1).cut(hop) + frames.cut(1, axis=1).cut(0, hop)
        return hops.flattened(like)

"""Writing a graph as an ONNX file.

The onnx package would do it, but takes longer to import than the whole command takes to clean a short clip. The
numbers here are those of the fields in onnx.proto, and a test reads the result back with that package.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from unhiss.base.arrays import Tensors

_OPSET, _IR_VERSION = 18, 8
_DATA_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}
_INT, _INTS = 2, 7

Field = tuple[int, int | str | bytes]


class Step(NamedTuple):
    operation: str
    inputs: list[str]
    output: str
    attributes: dict[str, Any]
    """Whole numbers from 0, or lists of them."""


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _message(*fields: Field) -> bytes:
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _repeated(number: int, values: Iterable[int | str | bytes]) -> list[Field]:
    return [(number, value) for value in values]


def _attribute(name: str, value: int | list[int]) -> bytes:
    fields = [(3, value), (20, _INT)] if isinstance(value, int) else [*_repeated(8, value), (20, _INTS)]
    return _message((1, name), *fields)


def _node(step: Step) -> bytes:
    attributes = (_attribute(*each) for each in step.attributes.items())
    return _message(*_repeated(1, step.inputs), (2, step.output), (4, step.operation), *_repeated(5, attributes))


def _tensor(name: str, array: NDArray[Any]) -> bytes:
    data = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return _message(*_repeated(1, array.shape), (2, _DATA_TYPES[array.dtype.name]), (8, name), (9, data))


def _floats(name: str, shape: Sequence[int | str] = ()) -> bytes:
    sizes = _repeated(1, (_message((1 if isinstance(size, int) else 2, size)) for size in shape))
    tensor = _message((1, _DATA_TYPES["float32"]), *([(2, _message(*sizes))] if shape else []))
    return _message((1, name), (2, _message((1, tensor))))


def onnx_file(
    steps: Sequence[Step],
    constants: Tensors,
    inputs: Mapping[str, Sequence[int | str]],
    outputs: Sequence[str],
    *,
    output_shape: Sequence[int | str] = (),
    inner_shapes: Mapping[str, Sequence[int | str]] | None = None,
    about: Mapping[str, str] | None = None,
) -> bytes:
    """Each input has a shape, in which a name stands for a size that is free. Unused constants are left out."""
    used = {name for step in steps for name in step.inputs}
    graph = _message(
        *_repeated(1, map(_node, steps)),
        (2, "unhiss"),
        *_repeated(5, (_tensor(name, array) for name, array in constants.items() if name in used)),
        *_repeated(11, (_floats(*each) for each in inputs.items())),
        *_repeated(12, (_floats(name, output_shape) for name in outputs)),
        *_repeated(13, (_floats(*each) for each in (inner_shapes or {}).items())),
    )
    metadata = _repeated(14, (_message((1, key), (2, value)) for key, value in (about or {}).items()))
    return _message((1, _IR_VERSION), (7, graph), (8, _message((2, _OPSET))), *metadata)

"""Writes small ONNX files, by the field numbers of onnx.proto."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
}


def varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, *values: float | str | bytes) -> bytes:
    def one(value: float | str | bytes) -> bytes:
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        if isinstance(value, float):
            return varint(number << 3 | 5) + struct.pack("<f", value)
        data = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(data)) + data

    return b"".join(map(one, values))


def tensor(name: str, array: NDArray[Any], **external_data: str) -> bytes:
    """With `location`, and perhaps `offset` and `length`, the elements are omitted."""
    entries = (field(1, key) + field(2, text) for key, text in external_data.items())
    data = field(13, *entries) + field(14, 1) if external_data else field(9, array.tobytes())
    return field(1, *array.shape) + field(2, TYPES[array.dtype.name]) + field(8, name) + data


def value(name: str, shape: Sequence[int | str], dtype: str = "float32") -> bytes:
    axes = field(1, *(field(1 if isinstance(size, int) else 2, size) for size in shape))
    return field(1, name) + field(2, field(1, field(1, TYPES[dtype]) + field(2, axes)))


def attribute(name: str, content: Any) -> bytes:
    if isinstance(content, np.ndarray):
        return field(1, name) + field(5, tensor("", content)) + field(20, 4)
    number = {float: 2, int: 3, str: 4, list: 8}[type(content)]
    return field(1, name) + field(number, *(content if number == 8 else [content])) + field(20, number - 1)


def node(operator: str, inputs: str, outputs: str, name: str = "", **attributes: Any) -> bytes:
    """The names of the inputs and outputs are separated by spaces."""
    listed = field(5, *(attribute(key, content) for key, content in attributes.items()))
    return field(1, *inputs.split()) + field(2, *outputs.split()) + field(3, name) + field(4, operator) + listed


def model(
    nodes: Sequence[bytes], inputs: Sequence[bytes], outputs: str, constants: Sequence[bytes] = (), opset: int = 22
) -> bytes:
    ends = field(11, *inputs) + field(12, *(field(1, name) for name in outputs.split()))
    return field(1, 10) + field(7, field(1, *nodes) + field(5, *constants) + ends) + field(8, field(2, opset))

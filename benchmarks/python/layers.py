"""The sixteen layers of layers.inc, with inputs and reference results."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
ELEMENTS = {"F32": "float32", "F16": "float16", "QU8": "uint8"}
SCALE, ZERO_POINT = 1 / 16, 128

Array = NDArray[np.generic]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Case:
    layout: str
    type: str
    height: int
    width: int
    channels: int
    is_max: bool
    # 0 means the whole plane.
    window: int
    stride: int
    padding: int

    @property
    def name(self) -> str:
        """The same name as in the C++ programs."""
        window = f"{self.window} s{self.stride}" + f" p{self.padding}" * bool(self.padding) if self.window else "global"
        return f"{self.height}x{self.width}x{self.channels} {'max' if self.is_max else 'avg'} {window} {self.group}"

    @property
    def group(self) -> str:
        return f"{self.layout} {self.type}"

    def pooled(self, length: int) -> int:
        return (length + 2 * self.padding - self.window) // self.stride + 1 if self.window else 1

    def shape(self, *, output: bool = False, layout: str = "") -> list[int]:
        plane = [self.pooled(length) if output else length for length in (self.height, self.width)]
        return [1, self.channels, *plane] if (layout or self.layout) == "NCHW" else [1, *plane, self.channels]

    def make_input(self) -> Array:
        values = np.random.default_rng(1).uniform(-4, 7.9, self.shape())
        return (values / SCALE + ZERO_POINT if self.type == "QU8" else values).astype(ELEMENTS[self.type])

    def reference(self, values: Array, pad_begin: int | None = None) -> NDArray[np.float64]:
        """The unrounded result, pooled one axis at a time."""
        result = values.astype(np.float64)
        for axis in (2, 3) if self.layout == "NCHW" else (1, 2):
            rows = np.moveaxis(result, axis, 0)
            pooled = []
            for index in range(self.pooled(len(rows))):
                start = index * self.stride - (self.padding if pad_begin is None else pad_begin)
                taps = rows[max(start, 0) : start + (self.window or len(rows))]
                pooled.append(reduce(np.maximum, taps) if self.is_max else taps.mean(axis=0))
            result = np.moveaxis(np.stack(pooled), 0, axis)
        return result

    def is_correct(self, output: Array, expected: NDArray[np.float64], *, strict: bool = False) -> bool:
        """Peers are checked leniently, as they may round differently."""
        tolerances = {"F32": 1e-4, "F16": 4e-3, "QU8": 0.501} if strict else {"F32": 1e-3, "F16": 4e-2, "QU8": 1.01}
        if output.size != expected.size or output.dtype != ELEMENTS[self.type]:
            return False
        error = np.abs(output.astype(np.float64).reshape(expected.shape) - expected)
        return bool(np.all(error <= (0 if self.is_max else tolerances[self.type])))


def cases(types: Iterable[str], filters: list[str]) -> list[Case]:
    """Returns the cases whose names match every filter."""
    text = (ROOT / "benchmarks/layers.inc").read_text(encoding="utf-8")
    rows = [row.replace(" ", "").split(",") for row in re.findall(r"^\{(.*), \{", text, re.MULTILINE)]
    every = [
        Case(layout, type_, int(height), int(width), int(channels), kind == "Max", int(window), int(stride), int(pad))
        for layout in ("NCHW", "NHWC")
        for type_ in types
        for height, width, channels, kind, window, stride, pad in rows
    ]
    return matching({case.name: case for case in every}, filters)


def matching(by_name: dict[str, Item], filters: list[str]) -> list[Item]:
    chosen = [item for name, item in by_name.items() if all(re.search(pattern, name) for pattern in filters)]
    if not chosen:
        raise SystemExit("no case matches")
    return chosen

"""The heaviest convolutions of SqueezeNet 1.1, ResNet-18, MobileNetV2 and Inception-v4, with reference results."""

import math
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
from layers import Array, matching
from numpy.typing import NDArray


@dataclass(frozen=True)
class Convolution:
    """Over a square plane, in NHWC."""

    type: ClassVar[str] = "F32"

    side: int
    inputs: int
    # 0 means depthwise.
    outputs: int
    window: tuple[int, int]
    stride: int = 1
    padded: bool = True
    # Results are clamped between 0 and this.
    highest: float | None = math.inf

    @property
    def name(self) -> str:
        kind = f"to {self.outputs}" if self.outputs else "depthwise"
        return f"{self.side}x{self.side}x{self.inputs} {kind} {self.window[0]}x{self.window[1]} s{self.stride}"

    @property
    def group(self) -> str:
        return "depthwise" if not self.outputs else "1x1" if self.window == (1, 1) else "windows"

    @property
    def padding(self) -> list[int]:
        return [size // 2 * self.padded for size in self.window]

    @property
    def shapes(self) -> dict[str, list[int]]:
        plane = [
            (self.side + 2 * pad - size) // self.stride + 1 for size, pad in zip(self.window, self.padding, strict=True)
        ]
        return {
            "input": [1, self.side, self.side, self.inputs],
            "weights": [self.outputs or 1, *self.window, self.inputs],
            "output": [1, *plane, self.outputs or self.inputs],
        }

    @property
    def argument(self) -> str:
        """As benchmarks/neon/main.cpp reads it."""
        sizes = [size for shape in self.shapes.values() for size in shape]
        numbers = [*sizes, self.stride, self.stride, *self.padding, int(not self.outputs), self.highest or ""]
        return " ".join(map(str, ["convolution", *numbers]))

    def make_operands(self) -> dict[str, Array]:
        random = np.random.default_rng(1)
        depth = math.prod(self.window) * (self.inputs if self.outputs else 1)
        return {
            "input": random.normal(0, 3, self.shapes["input"]).astype(np.float32),
            "weights": random.normal(0, depth**-0.5, self.shapes["weights"]).astype(np.float32),
            "bias": random.normal(0, 1, self.shapes["output"][3]).astype(np.float32),
        }

    def reference(self, *operands: Array) -> NDArray[np.float64]:
        values, weights, bias = (operand.astype(np.float64) for operand in operands)
        padded = np.pad(values[0], [*((pad, pad) for pad in self.padding), (0, 0)])
        _, height, width, channels = self.shapes["output"]
        sums: NDArray[np.float64] = np.zeros((height * width, channels)) + bias
        for y, x in product(*map(range, self.window)):
            pixels = padded[y :: self.stride, x :: self.stride][:height, :width].reshape(-1, self.inputs)
            sums += pixels @ weights[:, y, x].T if self.outputs else pixels * weights[0, y, x]
        return sums if self.highest is None else sums.clip(0, self.highest)

    def is_correct(self, output: Array, expected: NDArray[np.float64], *, strict: bool = False) -> bool:
        error = np.abs(output.astype(np.float64) - expected.ravel())
        return bool(np.all(error <= (1e-4 if strict else 1e-3) * np.abs(expected).max()))


LAYERS = [
    # SqueezeNet
    Convolution(224, 3, 64, (3, 3), stride=2, padded=False),
    Convolution(55, 16, 64, (3, 3)),
    Convolution(13, 512, 1000, (1, 1)),
    # ResNet
    Convolution(224, 3, 64, (7, 7), stride=2),
    Convolution(56, 64, 64, (3, 3)),
    Convolution(56, 64, 128, (3, 3), stride=2),
    Convolution(7, 512, 512, (3, 3)),
    # MobileNet
    Convolution(112, 16, 96, (1, 1), highest=6),
    Convolution(14, 576, 96, (1, 1), highest=None),
    Convolution(112, 96, 0, (3, 3), stride=2, highest=6),
    Convolution(56, 144, 0, (3, 3), highest=6),
    Convolution(14, 576, 0, (3, 3), highest=6),
    # Inception
    Convolution(35, 96, 96, (3, 3)),
    Convolution(17, 1024, 384, (1, 1)),
    Convolution(17, 192, 224, (1, 7)),
]


def convolutions(filters: list[str]) -> list[Convolution]:
    """Returns the cases whose names match every filter."""
    return matching({layer.name: layer for layer in LAYERS}, filters)

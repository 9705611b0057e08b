"""Runs the tarn command, which the environment variable TARN names, as a user does."""

import os
import subprocess
import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TARN = Path(os.environ["TARN"]).absolute()


def make_random_array(shape: tuple[int, ...], dtype: Any = np.float32) -> Array:
    random = np.random.default_rng(1)
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return random.uniform(-1, 1, shape).astype(dtype)


def downsample_2x2(image: Array) -> Array:
    """Returns the 2x2 averages of the first two axes, ties upward."""
    height, width = image.shape[0] // 2 * 2, image.shape[1] // 2 * 2
    sums = np.sum([image[y:height:2, x:width:2] for y in (0, 1) for x in (0, 1)], axis=0, dtype=np.int64)
    result: Array = ((sums + 2) // 4).astype(image.dtype)
    return result


class CommandCase(unittest.TestCase):
    """Each test has a directory of its own, in which the command runs."""

    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_tarn(self, arguments: str, status: int = 0, preexec_fn: Callable[[], None] | None = None) -> str:
        """Returns what it printed: to standard output on success, and otherwise to standard error."""
        result = subprocess.run(
            [TARN, *arguments.split()],
            cwd=self.directory,
            capture_output=True,
            timeout=60,
            preexec_fn=preexec_fn,
            check=False,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return (result.stdout if status == 0 else result.stderr).decode()

    def load(self, name: str) -> Array:
        result: Array = np.load(self.directory / name)
        return result

    def pool(self, values: Array, options: str) -> Array:
        np.save(self.directory / "in.npy", values)
        self.run_tarn(f"pool in.npy out.npy {options}")
        return self.load("out.npy")

    def assert_arrays_equal(self, actual: Array, expected: Array) -> None:
        self.assertEqual((actual.dtype, actual.shape), (expected.dtype, expected.shape))
        np.testing.assert_array_equal(actual, expected)

    def assert_rejected(self, arguments: str, cause: str, status: int = 1) -> None:
        """The command must name the cause in plain text, and leave the directory as it was."""
        before = sorted(self.directory.iterdir())
        message = self.run_tarn(arguments, status)
        self.assertIn(cause, message)
        self.assertTrue(message.replace("\n", "").isprintable(), ascii(message))
        self.assertEqual(sorted(self.directory.iterdir()), before)

    def assert_file_rejected(self, content: bytes, cause: str) -> None:
        (self.directory / "bad").write_bytes(content)
        self.assert_rejected("pool bad out.npy --size 1", cause)

"""Trained models, from their images, on both backends.

Third-party models are not in the repository: TARN_TEST_MODELS names their directory.
"""

import os
import unittest
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from command_case import CommandCase

SHAPES = Path(__file__).resolve().parents[2] / "examples/shapes"
MODELS = os.environ.get("TARN_TEST_MODELS")


class TrainedCase(CommandCase):
    def run_on_each_backend(self, directory: Path, arguments: str) -> Iterator[str]:
        """Yields the standard output for each backend."""
        for file in directory.iterdir():
            if not (self.directory / file.name).exists():
                (self.directory / file.name).symlink_to(file.absolute())
        yield self.run_tarn(f"run {arguments}")
        if "unavailable" in self.run_tarn("info") and os.environ.get("CI") != "true":
            self.skipTest("GLES is unavailable")
        yield self.run_tarn(f"run {arguments} --backend gles")


class OwnModel(TrainedCase):
    def test_the_star_in_either_precision(self) -> None:
        levels = "--mean 123.675,116.28,103.53 --scale 1/58.395,1/57.12,1/57.375"
        scores = {}
        for precision in ("f32", "f16"):
            arguments = f"shapes.onnx -i star.png --labels labels.txt {levels} --precision {precision} -o out.npy"
            for text in self.run_on_each_backend(SHAPES, arguments):
                self.assertRegex(text, r"Label\n3 +\S+ +(0\.9|1\.0)\d+ +star\n")
                scores[precision] = self.load("out.npy")
        self.assertEqual(scores["f16"].dtype, np.float32)
        self.assertFalse(np.array_equal(scores["f16"], scores["f32"]))
        np.testing.assert_allclose(scores["f16"], scores["f32"], atol=1e-2 * np.abs(scores["f32"]).max())
        for command in ("inspect shapes.onnx", "bench shapes.onnx --runs 1"):
            self.assertNotIn("F16", self.run_tarn(command))
            self.assertIn("F16", self.run_tarn(f"{command} --precision f16"))


@unittest.skipUnless(MODELS, "TARN_TEST_MODELS is not set")
class ThirdPartyModels(TrainedCase):
    DIRECTORY = Path(MODELS or "")

    def assert_matches_reference(self, actual: str, stored: str, tolerance: float) -> None:
        expected = self.load(stored)
        np.testing.assert_allclose(self.load(actual), expected, rtol=0, atol=tolerance * np.abs(expected).max())

    def test_squeezenet_sees_a_tabby(self) -> None:
        arguments = "squeezenet_fp16.onnx -i kitten_224.png --order bgr --labels imagenet_labels.txt -o out.npy"
        for text in self.run_on_each_backend(self.DIRECTORY, arguments):
            self.assertRegex(text, r"Label\n281 +0\.9[23]\d* +tabby, tabby cat\n")
            self.assert_matches_reference("out.npy", "squeezenet_fp16.output.npy", 1e-2)

    def test_mnist_sees_an_eight(self) -> None:
        for text in self.run_on_each_backend(
            self.DIRECTORY, "mnist.onnx -i mnist_28.png --scale 1/255 --top 1 -o out.npy"
        ):
            self.assertRegex(text, r"Softmax\n8 ")
            self.assert_matches_reference("out.npy", "mnist.output.npy", 1e-4)

    def test_ultraface_gives_its_stored_outputs_and_finds_the_face(self) -> None:
        for _ in self.run_on_each_backend(
            self.DIRECTORY, "ultraface_rfb320.onnx -i ultraface_rfb320.input.npy -o a.npy -o b.npy"
        ):
            self.assert_matches_reference("a.npy", "ultraface_rfb320.output0.npy", 1e-4)
            self.assert_matches_reference("b.npy", "ultraface_rfb320.output1.npy", 1e-4)
        self.run_tarn("run ultraface_rfb320.onnx -i astronaut.png --mean 127 --scale 1/128 -o a.npy -o b.npy")
        self.assertGreater(self.load("a.npy")[0, 3737, 1], 0.99)

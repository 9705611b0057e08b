"""Images as the inputs of tarn run."""

from collections.abc import Sequence

import numpy as np
from command_case import Array, CommandCase, downsample_2x2, make_random_array
from onnx_writer import model, node, tensor, value
from PIL import Image, ImageOps

RUN = "run m.onnx -i in -o out.npy"
PIXELS = make_random_array((6, 8, 3), np.uint8)
DYNAMIC_SHAPE: list[int | str] = ["n", 3, "h", "w"]


def to_nchw(image: Array) -> Array:
    return image.transpose(2, 0, 1)[None].astype(np.float32)


class ImageInputs(CommandCase):
    def setUp(self) -> None:
        super().setUp()
        self.save(PIXELS)

    def save(self, pixels: Array) -> None:
        Image.fromarray(pixels).save(self.directory / "in", "PNG")

    def save_identity_model(self, shape: Sequence[int | str], dtype: str = "float32") -> None:
        """Saves a model whose output is its input."""
        (self.directory / "m.onnx").write_bytes(model([], [value("x", shape, dtype)], "x"))

    def run_model(self, shape: Sequence[int | str], options: str = "", dtype: str = "float32") -> Array:
        self.save_identity_model(shape, dtype)
        self.run_tarn(f"{RUN} {options}")
        return self.load("out.npy")

    def test_dynamic_dimensions_are_the_images(self) -> None:
        self.assert_arrays_equal(self.run_model(DYNAMIC_SHAPE), to_nchw(PIXELS))
        self.assert_arrays_equal(self.run_model(["n", "c", "h", "w"]), to_nchw(PIXELS))
        self.assert_arrays_equal(self.run_model(["n", "h", "w", 3], dtype="uint8"), PIXELS[None])
        self.assert_arrays_equal(self.run_model(DYNAMIC_SHAPE, dtype="int8"), (to_nchw(PIXELS) - 128).astype(np.int8))

    def test_it_is_resized_to_the_input(self) -> None:
        np.testing.assert_allclose(self.run_model([1, 3, 3, 4]), to_nchw(downsample_2x2(PIXELS)), atol=0.5)
        np.testing.assert_allclose(
            self.run_model(DYNAMIC_SHAPE, "--dim h=3 --dim w=4"), to_nchw(downsample_2x2(PIXELS)), atol=0.5
        )

    def test_mean_scale_and_order(self) -> None:
        result = self.run_model(DYNAMIC_SHAPE, "--order bgr --mean 104,117,123.5 --scale 1/58,0.5,-2")
        expected = (PIXELS[..., ::-1] - [104, 117, 123.5]) * [1 / 58, 0.5, -2]
        np.testing.assert_allclose(result, to_nchw(expected), atol=1e-4)
        np.testing.assert_allclose(self.run_model(DYNAMIC_SHAPE, "--scale 1/255"), to_nchw(PIXELS) / 255, atol=1e-6)

    def test_letterbox(self) -> None:
        expected = np.pad(PIXELS, ((1, 2), (0, 0), (0, 0)), constant_values=114)
        self.assert_arrays_equal(
            self.run_model([1, 3, 9, 8], "--letterbox --fill 114 --mean 14"), to_nchw(expected) - 14
        )

    def test_crop(self) -> None:
        self.assert_arrays_equal(self.run_model([1, 3, 6, 6], "--crop 1"), to_nchw(PIXELS[:, 1:7]))
        self.assert_arrays_equal(self.run_model([1, 3, 2, 4], "--crop 1/2"), to_nchw(PIXELS[2:4, 2:6]))
        self.assert_rejected(f"{RUN} --crop 1.5", "at most 1", 2)
        self.assert_rejected(f"{RUN} --crop 1 --letterbox", "excludes", 2)

    def test_antialias_leaves_no_pixel_out(self) -> None:
        pixels = make_random_array((24, 32, 3), np.uint8)
        self.save(pixels)
        means = pixels.reshape(2, 12, 4, 8, 3).mean(axis=(1, 3))
        np.testing.assert_allclose(self.run_model([1, 3, 2, 4], "--antialias"), to_nchw(means), atol=1e-3)
        np.testing.assert_allclose(self.run_model([1, 2, 4, 3], "--antialias", "uint8")[0], means, atol=1)
        self.assert_arrays_equal(self.run_model(DYNAMIC_SHAPE, "--antialias"), to_nchw(pixels))

    def test_phone_jpegs_are_upright(self) -> None:
        for orientation in range(1, 9):
            with self.subTest(orientation=orientation):
                exif = Image.Exif()
                exif[0x0112] = orientation
                Image.fromarray(PIXELS).save(self.directory / "in", "JPEG", exif=exif, quality=100, subsampling=0)
                with Image.open(self.directory / "in") as saved:
                    upright = np.asarray(ImageOps.exif_transpose(saved))
                np.testing.assert_allclose(self.run_model(DYNAMIC_SHAPE), to_nchw(upright), atol=3)

    def test_gray_16_bit_and_alpha_pngs(self) -> None:
        gray = PIXELS[..., 0]
        for pixels in (gray, gray.astype(np.uint16) * 257, PIXELS[..., :2].copy()):
            with self.subTest(shape=pixels.shape, dtype=pixels.dtype):
                self.save(pixels)
                self.assert_arrays_equal(self.run_model(DYNAMIC_SHAPE), to_nchw(np.dstack([gray] * 3)))
                self.assert_arrays_equal(self.run_model([1, "c", 6, 8]), to_nchw(gray[..., None]))
        self.save(np.dstack([PIXELS, gray]))
        self.assert_arrays_equal(self.run_model(DYNAMIC_SHAPE), to_nchw(PIXELS))
        np.testing.assert_allclose(self.run_model([1, 1, 6, 8])[0, 0], PIXELS @ [0.299, 0.587, 0.114], atol=0.125)

    def test_floats_keep_all_16_bits(self) -> None:
        depths = np.arange(1000, 1000 + 48 * 7, 7, dtype=np.uint16).reshape(6, 8, 1)
        self.save(depths[..., 0])
        np.testing.assert_allclose(self.run_model([1, 1, 6, 8], "--scale 257"), to_nchw(depths), atol=0.01)
        np.testing.assert_allclose(self.run_model([1, 1, 6, 8], "--scale 257", "float16"), to_nchw(depths), atol=0.5)
        halves = depths.reshape(3, 2, 4, 2, 1).mean(axis=(1, 3))
        np.testing.assert_allclose(self.run_model([1, 1, 3, 4], "--scale 257"), to_nchw(halves), atol=0.01)
        barred = np.pad(depths / 257, ((1, 1), (0, 0), (0, 0)), constant_values=114)
        result = self.run_model([1, 1, 8, 8], "--letterbox --fill 114 --mean 14")
        np.testing.assert_allclose(result, to_nchw(barred - 14), atol=1e-4)
        self.assert_arrays_equal(
            self.run_model([1, 6, 8, 1], dtype="uint8"), np.rint(depths / 257).astype(np.uint8)[None]
        )

    def test_an_onnx_input_has_the_quantization_of_its_dequantize_node(self) -> None:
        for dtype, zero_point in (("uint8", 128), ("int8", -3)):
            with self.subTest(dtype=dtype):
                constants = [tensor("s", np.array(1 / 64, np.float32)), tensor("z", np.array(zero_point, dtype))]
                nodes = [node("DequantizeLinear", "x s z", "y")]
                (self.directory / "m.onnx").write_bytes(
                    model(nodes, [value("x", DYNAMIC_SHAPE, dtype)], "y", constants)
                )
                self.run_tarn(f"{RUN} --mean 127.5 --scale 1/127.5")
                np.testing.assert_allclose(self.load("out.npy"), to_nchw(PIXELS) / 127.5 - 1, atol=1 / 64)

    def test_rejected_inputs(self) -> None:
        for shape in ([1, 10], [2, 3, 6, 8], [1, 2, 6, 8], [1, 4, 6, 8]):
            self.save_identity_model(shape)
            self.assert_rejected(RUN, "1 or 3 channels")
        self.save_identity_model(DYNAMIC_SHAPE)
        self.assert_rejected(f"{RUN} --mean 1,2", "three channels", 2)
        self.assert_rejected(f"{RUN} --mean 1,,2", "a number", 2)
        self.assert_rejected(f"{RUN} --scale 1/0", "finite", 2)
        self.assert_rejected(f"{RUN} --letterbox --fill 300", "0 to 255")
        np.save(self.directory / "in.npy", to_nchw(PIXELS))
        self.assert_rejected("run m.onnx -i in.npy -o out.npy --mean 1", "no input is one", 2)

"""Images are read as Pillow reads them, and written so that Pillow reads them."""

import io
import itertools
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from command_case import Array, CommandCase, downsample_2x2, make_random_array
from PIL import Image, ImageOps

PHOTOGRAPH = Path("/usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg")
HALVE = "--type average --size 2 --stride 2"
ORIENTATION_TAG = 0x0112


def encode_image(pixels: Array, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def make_16_bit_rgb_png(width: int, height: int, rows: Array) -> bytes:
    """Pillow cannot write 16-bit color."""
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in rows)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


class Images(CommandCase):
    def load_pixels(self, name: str | Path) -> Array:
        with Image.open(self.directory / name) as image:
            return np.array(image)

    def convert(self, content: bytes, output: str, options: str = "--size 1") -> None:
        (self.directory / "in").write_bytes(content)
        self.run_tarn(f"pool in {output} {options}")

    def assert_images_close(self, actual: Array, expected: Array, mean_difference: float = 1) -> None:
        """JPEG decoders differ a little."""
        self.assertEqual(actual.shape, expected.shape)
        self.assertLess(np.abs(actual.astype(int) - expected).mean(), mean_difference)

    def test_a_photograph(self) -> None:
        expected = downsample_2x2(self.load_pixels(PHOTOGRAPH))
        self.convert(PHOTOGRAPH.read_bytes(), "half.png", HALVE)
        self.assert_images_close(self.load_pixels("half.png"), expected)
        self.convert(PHOTOGRAPH.read_bytes(), "half.JPG", HALVE)
        self.assert_images_close(self.load_pixels("half.JPG"), expected, mean_difference=3)

    def test_progressive_jpeg_with_a_video_after_it(self) -> None:
        photograph = self.load_pixels(PHOTOGRAPH)
        self.convert(encode_image(photograph, "JPEG", progressive=True, quality=95) + b"\0\0\0\x18ftypmp42", "out.png")
        self.assert_images_close(self.load_pixels("out.png"), photograph, mean_difference=3)

    def test_gray_and_alpha_in_both_layouts(self) -> None:
        for channels, layout in itertools.product(((), (2,), (3,), (4,)), ("nchw", "nhwc")):
            pixels = make_random_array((9, 14, *channels), np.uint8)
            with self.subTest(channels=channels, layout=layout):
                self.convert(encode_image(pixels, "PNG"), "out.png", f"{HALVE} --layout {layout}")
                self.assert_arrays_equal(self.load_pixels("out.png"), downsample_2x2(pixels))

    def test_to_and_from_npy(self) -> None:
        pixels = make_random_array((5, 7, 3), np.uint8)
        self.convert(encode_image(pixels, "PNG"), "out.npy", "--size 1 --layout nchw")
        self.assert_arrays_equal(self.load("out.npy"), pixels.transpose(2, 0, 1)[None])
        self.run_tarn("pool out.npy back.png --size 1")
        self.assert_arrays_equal(self.load_pixels("back.png"), pixels)

    def test_sixteen_bits_are_kept(self) -> None:
        pixels = make_random_array((6, 10, 3), np.uint16)
        self.convert(make_16_bit_rgb_png(10, 6, pixels), "out.png", HALVE)
        self.assert_arrays_equal(self.load_pixels("out.png"), (downsample_2x2(pixels) >> 8).astype(np.uint8))
        self.run_tarn("pool out.png out.npy --size 1")
        self.assert_arrays_equal(self.load("out.npy"), downsample_2x2(pixels)[None])

    def test_every_orientation_comes_out_upright(self) -> None:
        pixels = self.load_pixels(PHOTOGRAPH)[200:248, 200:280]
        for orientation, (kind, order) in itertools.product(range(1, 9), (("JPEG", "<"), ("JPEG", ">"), ("PNG", ">"))):
            tiff = b"II" if order == "<" else b"MM"
            tiff += struct.pack(f"{order}HIHHHIHHI", 42, 8, 1, ORIENTATION_TAG, 3, 1, orientation, 0, 0)
            content = encode_image(pixels, kind, exif=b"Exif\0\0" + tiff)
            with self.subTest(orientation=orientation, kind=kind, order=order):
                self.convert(content, "out.png")
                expected = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
                self.assert_images_close(self.load_pixels("out.png"), expected)

    def test_jpeg_output_loses_no_channel_or_depth(self) -> None:
        (self.directory / "alpha").write_bytes(encode_image(make_random_array((2, 2, 4), np.uint8), "PNG"))
        (self.directory / "deep").write_bytes(make_16_bit_rgb_png(2, 2, make_random_array((2, 2, 3), np.uint16)))
        self.assert_rejected("pool alpha out.jpg --size 1", "alpha channel")
        self.assert_rejected("pool deep out.jpg --size 1", "16-bit")

    def test_damaged_files(self) -> None:
        pixels = make_random_array((32, 32, 3), np.uint8)
        png, jpeg = encode_image(pixels, "PNG"), encode_image(pixels, "JPEG")
        size = jpeg.index(b"\xff\xc0") + 5
        counts = jpeg.index(b"\xff\xc4") + 5
        cases = [
            (png[:20], "truncated"),
            (png[:-1], "truncated"),
            (png[:999] + bytes([png[999] ^ 1]) + png[1000:], "checksum"),
            (make_16_bit_rgb_png(15000, 15000, pixels), "limit"),
            (make_16_bit_rgb_png(2**32 - 1, 2**32 - 1, pixels), "limit"),
            (jpeg.replace(b"\xff\xc0", b"\xff\xc9"), "arithmetic"),
            (make_16_bit_rgb_png(5000, 5000, pixels), "damaged"),
            (jpeg[:counts] + b"\xfe" * 16 + jpeg[counts + 16 :], "code table"),
            (jpeg[: jpeg.index(b"\xff\xda")] + b"\xff\xd9", "truncated"),
            (jpeg[:30], "truncated"),
            (jpeg[:-200], "truncated"),
            (jpeg[:size] + struct.pack(">HH", 9000, 9000) + jpeg[size + 4 :], "cannot hold a 9000x9000"),
            (encode_image(pixels, "GIF"), "GIF"),
        ]
        for number, (content, cause) in enumerate(cases):
            with self.subTest(number=number, cause=cause):
                self.assert_file_rejected(content, cause)

"""Each option reaches the library, and a usage error is distinguished from a rejected input."""

import os
import resource

import numpy as np
from command_case import CommandCase, make_random_array
from numpy.lib.stride_tricks import sliding_window_view


class Pooling(CommandCase):
    def test_each_option(self) -> None:
        row = np.array([2, 4, 6, 8], np.float32)
        cases: dict[str, list[float]] = {
            "--size 2": [4, 6, 8],
            "--size 2 --stride 2 --threads 3": [4, 8],
            "--size 2 --dilation 2": [6, 8],
            "--size 2 --pad 1 --plan staged": [2, 4, 6, 8, 8],
            "--size 2 --type average --pad-begin 1": [1, 3, 5, 7],
            "--size 2 --type average --pad-end 1": [3, 5, 7, 4],
            "--size 2 --same upper": [4, 6, 8, 8],
            "--size 2 --same lower": [2, 4, 6, 8],
            "--size 3 --type average --stride 2 --pad 1 --rounding ceil": [2, 6, 4],
            "--size 3 --type average --stride 2 --pad 1 --rounding ceil --exclude-padding": [3, 6, 8],
            "--size 2 --type average --divisor 1": [6, 10, 14],
            "--size 2 --type l2 --stride 2": [10**0.5, 50**0.5],
            "--size 1 --clamp-min 3 --clamp-max 6.5": [3, 4, 6, 6.5],
            "--global --type average": [5],
            "--output-size 3": [4, 6, 8],
        }
        for options, expected in cases.items():
            with self.subTest(options):
                np.testing.assert_allclose(self.pool(row, options), expected, rtol=2e-5)

    def test_one_to_three_axes_in_both_layouts(self) -> None:
        for size in ((3,), (2, 3), (2, 3, 4)):
            values = make_random_array((2, 3, *(7, 6, 5)[: len(size)]))
            windows = sliding_window_view(values, (1, 1, *size))
            expected = windows.max(axis=tuple(range(values.ndim, windows.ndim)))
            option = "--size " + ",".join(map(str, size))
            with self.subTest(size):
                self.assert_arrays_equal(self.pool(values, option), expected)
                channels_last = self.pool(np.moveaxis(values, 1, -1), f"{option} --layout nhwc")
                self.assert_arrays_equal(channels_last, np.moveaxis(expected, 1, -1))

    def test_a_single_plane_keeps_its_rank(self) -> None:
        plane = make_random_array((4, 6))
        for layout in ("nchw", "nhwc"):
            pooled = self.pool(plane, f"--size 2x3 --stride 2x3 --layout {layout}")
            self.assert_arrays_equal(pooled, plane.reshape(2, 2, 2, 3).max(axis=(1, 3)))

    def test_quantization(self) -> None:
        options = "--size 1 --scale 0.5 --zero-point 10 --output-scale 0.25 --output-zero-point 100"
        for dtype in (np.uint8, np.int8, np.int16, np.uint16):
            with self.subTest(dtype):
                self.assert_arrays_equal(
                    self.pool(np.array([0, 10, 20], dtype), options), np.array([80, 100, 120], dtype)
                )

    def test_padding_is_the_zero_point(self) -> None:
        pooled = self.pool(np.array([60000], np.uint16), "--type average --size 2 --pad-end 1")
        self.assert_arrays_equal(pooled, np.array([30000], np.uint16))

    def test_indices_and_unpooling(self) -> None:
        self.pool(np.array([[1, 9, 3, 4], [5, 6, 8, 7]], np.float32), "--size 2 --stride 2 --indices at.npy")
        self.assert_arrays_equal(self.load("at.npy"), np.array([[1, 6]], np.int32))
        np.save(self.directory / "wide.npy", self.load("at.npy").astype(np.int64))
        for indices in ("at.npy", "wide.npy"):
            self.run_tarn(f"unpool out.npy {indices} back.npy --size 2 --stride 2")
            self.assert_arrays_equal(self.load("back.npy"), np.array([[0, 9, 0, 0], [0, 0, 8, 0]], np.float32))
        np.save(self.directory / "wide.npy", np.array([[1, 2**32]]))
        self.assert_rejected("unpool out.npy wide.npy back.npy --size 2", "fit in 32 bits")

    def test_gles(self) -> None:
        if "unavailable" in self.run_tarn("info") and os.environ.get("CI") != "true":
            self.skipTest("there is no GLES backend")
        values = make_random_array((1, 3, 9, 11), np.float16)
        self.assert_arrays_equal(self.pool(values, "--size 3 --backend gles"), self.pool(values, "--size 3"))


class Usage(CommandCase):
    def setUp(self) -> None:
        super().setUp()
        np.save(self.directory / "in.npy", make_random_array((1, 1, 40, 40)))

    def test_help_and_info(self) -> None:
        self.assertIn("unpool", self.run_tarn("--help"))
        self.assertIn("--exclude-padding", self.run_tarn("pool --help"))
        self.assertRegex(self.run_tarn("info"), r"(?s)^cpu\n  \w.*\ngles\n  \w")

    def test_usage_errors(self) -> None:
        self.assert_rejected("", "subcommand", status=2)
        self.assert_rejected("swim", "swim", status=2)
        self.assert_rejected("pool in.npy --size 2", "OUT", status=2)
        self.assert_rejected("pool in.npy out.gif --size 2", ".npy, .png", status=2)
        cases = {
            "": "--size",
            "--size two": "integers",
            "--size 2,": "integers",
            "--size 99999999999999999999": "out of range",
            "--size 2 --global": "--global",
            "--size 2 --type median": "max|average|l2",
            "--size 2 --pad 1 --same upper": "--same",
            "--size 2 --clamp-min nan": "a number",
            "--size 2 --indices ./out.npy": "same file",
            "--size 2 --type \x1b[2J": "\\x1b[2J",
        }
        for options, cause in cases.items():
            with self.subTest(options):
                self.assert_rejected(f"pool in.npy out.npy {options}", cause, status=2)

    def test_rejected_requests(self) -> None:
        self.assert_rejected("pool in.npy out.npy --size 41", "PoolingLayer")
        self.assert_rejected("pool in.npy out.npy --size 1,1,1,1,1,1,1", "PoolingLayer")
        self.assert_rejected("pool in.npy out.npy --size 2 --threads -1", "threads")
        self.assert_rejected("pool in.npy out.npy --size 2 --scale 2", "no scale")
        self.assert_rejected("pool in.npy out.png --size 2", "write .npy")
        self.assert_rejected("pool absent.npy out.npy --size 2", "absent.npy: cannot read it")
        os.mkfifo(self.directory / "pipe")
        self.assert_rejected("pool pipe out.npy --size 2", "not a regular file")

    def test_a_failed_write_keeps_the_old_output(self) -> None:
        output = self.directory / "out.npy"
        output.write_text("old")
        self.assert_rejected("pool in.npy out.npy --size 2 --indices absent/at.npy", "absent/at.npy: cannot write it")
        self.run_tarn(
            "pool in.npy out.npy --size 2", 1, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        )
        self.assertEqual(output.read_text(), "old")
        self.assertEqual(len(list(self.directory.iterdir())), 2)

    def test_writing_keeps_links_and_permissions(self) -> None:
        (self.directory / "link.npy").symlink_to("in.npy")
        (self.directory / "in.npy").chmod(0o640)
        self.run_tarn("pool in.npy link.npy --global")
        self.assertEqual(self.load("in.npy").shape, (1, 1, 1, 1))
        self.assertEqual((self.directory / "in.npy").stat().st_mode & 0o777, 0o640)

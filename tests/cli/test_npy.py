"""Files as NumPy writes them load, and all others are rejected with their cause."""

import io
import itertools
from typing import Any

import numpy as np
from command_case import Array, CommandCase, make_random_array


def encode_npy(values: Array, version: tuple[int, int] = (1, 0)) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array(file, values, version)
    return file.getvalue()


def make_npy_with_header(shape: str, descr: str = "<f4", data: bytes = b"") -> bytes:
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}\n".encode("latin-1")
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + data


class Npy(CommandCase):
    def round_trip(self, content: bytes) -> Array:
        (self.directory / "in.npy").write_bytes(content)
        self.run_tarn("pool in.npy out.npy --size 1")
        return self.load("out.npy")

    def test_every_type_and_order(self) -> None:
        for code, byte_order, fortran in itertools.product(("f2", "f4", "f8", "u1", "i1", "u2", "i2"), "<>", (0, 1)):
            values = make_random_array((2, 3, 4, 5), code)
            stored = values.astype(byte_order + code, order="F" if fortran else "C")
            with self.subTest(type=byte_order + code, fortran=fortran):
                self.assert_arrays_equal(
                    self.round_trip(encode_npy(stored)), values.astype("f4") if code == "f8" else values
                )

    def test_later_versions(self) -> None:
        values = make_random_array((2, 3, 4))
        for version in ((2, 0), (3, 0)):
            self.assert_arrays_equal(self.round_trip(encode_npy(values, version)), values)

    def test_python_2_sizes(self) -> None:
        values = make_random_array((2, 3))
        self.assert_arrays_equal(self.round_trip(make_npy_with_header("(2L, 3L)", data=values.tobytes())), values)

    def test_other_arrays(self) -> None:
        cases: list[tuple[Any, str]] = [
            (np.zeros(3, np.complex64), "'<c8'"),
            (np.zeros(3, np.uint32), "astype"),
            (np.zeros(3, bool), "Bool"),
            (np.array([None, 1]), "pickled"),
            (np.zeros(3, [("x", "f4")]), "structured"),
            (np.array(1.0), "0 axes"),
            (np.zeros((1,) * 7), "7 axes"),
            (np.zeros((1, 0, 3), order="F"), "1x0x3"),
            (np.array([1e300]), "too large for float32"),
            (np.arange(3), "S32"),
        ]
        for values, cause in cases:
            with self.subTest(cause):
                self.assert_file_rejected(encode_npy(values), cause)

    def test_truncation(self) -> None:
        content = encode_npy(make_random_array((2, 3)))
        for length in (6, 7, 9, 10, 50, 127, 128, len(content) - 1):
            with self.subTest(length):
                self.assert_file_rejected(content[:length], "truncated")

    def test_damaged_and_foreign_files(self) -> None:
        archive = io.BytesIO()
        np.savez(archive, make_random_array((2,)))
        cases = [
            (b"", "empty"),
            (b"1,2,3\n", "not a PNG, JPEG or .npy"),
            (archive.getvalue(), ".npz"),
            (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
            (b"\x93NUMPY\x04\x00" + bytes(99), "version 4.0"),
            (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "truncated"),
            (encode_npy(make_random_array((2,))) * 2, "after its array"),
            (make_npy_with_header("(1000000, 1000000)"), "truncated"),
            (make_npy_with_header("(4294967296, 4294967296)"), "too large"),
            (make_npy_with_header("(-1,)"), "expected a size"),
            (make_npy_with_header("(" + "1," * 999 + ")"), "more than 64 axes"),
            (make_npy_with_header("(1,)", descr="\x1b[2J\x9b"), "\\x1b[2J\\x9b"),
        ]
        for content, cause in cases:
            with self.subTest(cause):
                self.assert_file_rejected(content, cause)

"""Tarn's Network, through benchmarks/networks/binding.cpp."""

import ctypes

from layers import ROOT
from variant import Job, NetworkVariants, Variant

LIBRARY = ctypes.CDLL(str(ROOT / "build/native/lib/libtarn-binding.so"))
LIBRARY.tarn_open.restype = LIBRARY.tarn_run.restype = ctypes.c_char_p


def check(message: bytes) -> None:
    if message:
        raise RuntimeError(message.decode())


def build(job: Job) -> Variant:
    network = ctypes.c_void_p()
    ends = [job.input.ctypes, job.input.shape[-1], job.output.ctypes, job.output.size]
    check(LIBRARY.tarn_open(ctypes.byref(network), bytes(job.onnx), job.threads, *ends))
    return Variant(lambda: check(LIBRARY.tarn_run(network)), lambda: job.output)


def get_network_variants() -> NetworkVariants:
    return {"default": build}

"""ncnn's layers, called directly, and its networks as pnnx converts them. On x86 its pooling is in F32 only."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import ncnn
import numpy as np
from layers import Array, Case
from variant import Job, NetworkVariants, Variant, Variants

OPTIONS = ncnn.Option()
OPTIONS.num_threads = 1
OPTIONS.use_fp16_storage = OPTIONS.use_bf16_storage = False
CPU_FLAGS = Path("/proc/cpuinfo").read_text(encoding="utf-8").split()
WIDEST = 16 if "avx512f" in CPU_FLAGS else 8 if "avx" in CPU_FLAGS else 4

# From an input Mat to an output Mat.
Stage = Callable[[object, object], object]


def layer(kind: str, parameters: dict[int, int]) -> Stage:
    created = ncnn.create_layer(kind)
    dictionary = ncnn.ParamDict()
    for key, value in parameters.items():
        dictionary.set(key, value)
    created.load_param(dictionary)
    created.create_pipeline(OPTIONS)
    # By name, since a Mat would also pass for a list of them.
    return lambda source, result: created.forward(bottom_blob=source, top_blob=result, opt=OPTIONS)


def packing(lanes: int) -> Stage:
    return lambda source, result: ncnn.convert_packing(source, result, lanes, OPTIONS)


def build(case: Case, values: Array, lanes: int) -> Variant:
    # The keys are ncnn's: type, window, stride, padding, whole plane, and padding as given.
    window = {0: int(not case.is_max), 1: case.window, 2: case.stride, 3: case.padding, 4: int(not case.window), 5: 1}
    stages = [packing(lanes), layer("Pooling", window)]
    if case.layout == "NHWC":
        stages = [layer("Permute", {0: 4}), *stages] + [layer("Permute", {0: 3})] * bool(case.window)
    stages.append(packing(1))
    if case.type == "F16":
        stages = [layer("Cast", {0: 2, 1: 1}), *stages, layer("Cast", {0: 1, 1: 2})]
    # A clone has ncnn's own alignment. Each stage keeps its output, and so allocates only once.
    mats = [ncnn.Mat(values[0]).clone(), *(ncnn.Mat() for _ in stages)]
    steps = list(zip(stages, mats, mats[1:], strict=False))

    def run() -> None:
        for stage, source, result in steps:
            stage(source, result)

    return Variant(run, lambda: np.array(mats[-1]))


def get_variants(case: Case, values: Array) -> Variants:
    if case.type == "QU8":
        return {}
    # Its layers take unpacked channels, or the widest packing that divides them, and nothing between.
    packed = max(lanes for lanes in (1, 4, 8, 16) if lanes <= WIDEST and case.channels % lanes == 0)
    return {f"{lanes} lanes": partial(build, case, values, lanes) for lanes in {1, packed}}


def build_network(job: Job, without: list[str]) -> Variant:
    network = ncnn.Net()
    network.opt.num_threads = job.threads
    for option in ["vulkan_compute", "fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage", *without]:
        setattr(network.opt, f"use_{option}", False)
    if network.load_param(str(job.onnx.with_suffix(".ncnn.param"))) != 0:
        raise RuntimeError("it cannot load what pnnx created")
    network.load_model(str(job.onnx.with_suffix(".ncnn.bin")))
    source = ncnn.Mat(job.input[0]).clone()
    results = [ncnn.Mat()]

    def run() -> None:
        extractor = network.create_extractor()
        extractor.input("in0", source)
        _, results[0] = extractor.extract("out0")

    return Variant(run, lambda: np.array(results[0]))


def get_network_variants() -> NetworkVariants:
    disabled = {
        "default": [],
        "no F(6, 3)": ["winograd63_convolution"],
        "no Winograd": ["winograd_convolution"],
    }
    return {name: partial(build_network, without=options) for name, options in disabled.items()}

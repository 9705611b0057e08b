"""OpenVINO's CPU plugin, with shared buffers."""

from functools import partial
from pathlib import Path

import numpy as np
import openvino
from layers import Array, Case
from onnx_graphs import Step, serialize, standard_graphs
from variant import NetworkVariants, Variant, Variants

CORE = openvino.Core()
# By default it would compute in bfloat16 where the CPU has that.
SETTINGS = {"NUM_STREAMS": 1, "ENABLE_HYPER_THREADING": True, "INFERENCE_PRECISION_HINT": "f32"}


def bind(file: bytes | Path, values: Array, output: Array, threads: int = 1) -> Variant:
    model = CORE.read_model(file)
    if model.is_dynamic():
        model.reshape(list(values.shape))
    request = CORE.compile_model(model, "CPU", SETTINGS | {"INFERENCE_NUM_THREADS": threads}).create_infer_request()
    request.set_input_tensor(openvino.Tensor(values, shared_memory=True))
    request.set_output_tensor(openvino.Tensor(output, shared_memory=True))
    return Variant(partial(request.infer, share_outputs=True), lambda: output)


def build(case: Case, values: Array, steps: list[Step]) -> Variant:
    return bind(serialize(case, steps), values, np.zeros(case.shape(output=True), values.dtype))


def get_variants(case: Case, values: Array) -> Variants:
    return {name: partial(build, case, values, steps) for name, steps in standard_graphs(case).items()}


def get_network_variants() -> NetworkVariants:
    return {"default": lambda job: bind(job.onnx, job.input, job.output, job.threads)}

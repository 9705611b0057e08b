"""ONNX Runtime, with bound buffers."""

from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from layers import Array, Case
from onnx_graphs import Step, microsoft_graphs, serialize, standard_graphs
from variant import NetworkVariants, Variant, Variants

onnxruntime.set_default_logger_severity(4)


def bind(model: bytes | Path, values: Array, output: Array, level: object, threads: int = 1) -> Variant:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.graph_optimization_level = level
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_ortvalue_input(session.get_inputs()[0].name, onnxruntime.OrtValue.ortvalue_from_numpy(values))
    binding.bind_ortvalue_output(session.get_outputs()[0].name, onnxruntime.OrtValue.ortvalue_from_numpy(output))
    return Variant(partial(session.run_with_iobinding, binding), lambda: output)


def build(case: Case, values: Array, steps: list[Step], level: object) -> Variant:
    return bind(serialize(case, steps), values, np.zeros(case.shape(output=True), values.dtype), level)


def get_variants(case: Case, values: Array) -> Variants:
    # Its highest level changes the layout, which does not always pay for one layer.
    levels = onnxruntime.GraphOptimizationLevel
    return {
        name + note: partial(build, case, values, steps, level)
        for name, steps in (standard_graphs(case) | microsoft_graphs(case)).items()
        for note, level in (("", levels.ORT_ENABLE_ALL), (", layout kept", levels.ORT_ENABLE_EXTENDED))
    }


def get_network_variants() -> NetworkVariants:
    level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    return {"default": lambda job: bind(job.onnx, job.input, job.output, level, job.threads)}

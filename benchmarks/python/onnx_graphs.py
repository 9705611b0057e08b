"""The ways to write a case as an ONNX model."""

import numpy as np
from layers import ELEMENTS, SCALE, ZERO_POINT, Case
from onnx import TensorProto, helper, numpy_helper

MICROSOFT = "com.microsoft"
QUANTIZATION = ["scale", "zero_point"]

# An operator, its constant inputs and its attributes.
Step = tuple[str, list[str], dict[str, object]]


def serialize(case: Case, steps: list[Step]) -> bytes:
    names = ["input", *(f"t{i}" for i in range(len(steps) - 1)), "output"]
    nodes = [
        helper.make_node(op, [names[i], *more], [names[i + 1]], **keys) for i, (op, more, keys) in enumerate(steps)
    ]
    element = helper.np_dtype_to_tensor_dtype(np.dtype(ELEMENTS[case.type]))
    constants = [np.array(SCALE, np.float32), np.array(ZERO_POINT, np.uint8)]
    graph = helper.make_graph(
        nodes,
        "pooling",
        [helper.make_tensor_value_info("input", element, case.shape())],
        [helper.make_tensor_value_info("output", element, case.shape(output=True))],
        [numpy_helper.from_array(value, name) for value, name in zip(constants, QUANTIZATION, strict=True)],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(MICROSOFT, 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


def get_window_attributes(case: Case) -> dict[str, object]:
    if not case.window:
        return {}
    return {"kernel_shape": [case.window] * 2, "strides": [case.stride] * 2, "pads": [case.padding] * 4}


def in_layout(case: Case, layout: str, steps: list[Step]) -> list[Step]:
    if case.layout == layout:
        return steps
    first: Step = ("Transpose", [], {"perm": [0, 3, 1, 2]})
    last: Step = ("Transpose", [], {"perm": [0, 2, 3, 1]})
    return [first, *steps, last] if layout == "NCHW" else [last, *steps, first]


def standard_graphs(case: Case) -> dict[str, list[Step]]:
    pool: Step = (
        ("" if case.window else "Global") + ("MaxPool" if case.is_max else "AveragePool"),
        [],
        get_window_attributes(case),
    )
    graphs = {"plain": [pool]} if case.type != "QU8" or case.is_max else {}
    if case.type == "F16":
        graphs["as F32"] = [("Cast", [], {"to": TensorProto.FLOAT}), pool, ("Cast", [], {"to": TensorProto.FLOAT16})]
    if case.type == "QU8":
        graphs["dequantized"] = [
            ("DequantizeLinear", QUANTIZATION, {}),
            pool,
            ("QuantizeLinear", QUANTIZATION, {}),
        ]
    return {name: in_layout(case, "NCHW", steps) for name, steps in graphs.items()}


def microsoft_graphs(case: Case) -> dict[str, list[Step]]:
    """ONNX Runtime's own quantized operators."""
    if case.type != "QU8":
        return {}
    keys = {"domain": MICROSOFT, **get_window_attributes(case)}
    if case.is_max:
        return {"NhwcMaxPool": in_layout(case, "NHWC", [("NhwcMaxPool", [], keys)])}
    op = "QLinearAveragePool" if case.window else "QLinearGlobalAveragePool"
    return {
        f"{op} in {layout}": in_layout(
            case, layout, [(op, QUANTIZATION * 2, {**keys, "channels_last": int(layout == "NHWC")})]
        )
        for layout in ("NCHW", "NHWC")
    }

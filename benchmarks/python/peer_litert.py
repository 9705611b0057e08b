"""LiteRT, whose default delegate is the current XNNPACK."""

from functools import partial

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from layers import SCALE, ZERO_POINT, Array, Case
from variant import Variant, Variants

TYPES = {"F32": "FLOAT32", "F16": "FLOAT16", "QU8": "UINT8", "S32": "INT32"}


class Chain:
    """A model whose operators each take the output of the one before."""

    def __init__(self, shape: list[int], type_: str) -> None:
        self.graph = schema.SubGraphT(tensors=[], operators=[])
        self.model = schema.ModelT(version=3, subgraphs=[self.graph], operatorCodes=[], buffers=[schema.BufferT()])
        self.graph.inputs = self.graph.outputs = [self.tensor(shape, type_)]

    def tensor(self, shape: list[int], type_: str, buffer: int = 0) -> int:
        tensor = schema.TensorT(shape=shape, type=getattr(schema.TensorType, TYPES[type_]), buffer=buffer, name="")
        if type_ == "QU8":
            tensor.quantization = schema.QuantizationParametersT(scale=[SCALE], zeroPoint=[ZERO_POINT])
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def add(
        self, name: str, shape: list[int], type_: str, axes: list[int] | None = None, options: object = None
    ) -> None:
        operator = schema.OperatorT(opcodeIndex=len(self.graph.operators), inputs=list(self.graph.outputs))
        if axes:
            self.model.buffers.append(schema.BufferT(data=np.array(axes, np.int32).view(np.uint8)))
            operator.inputs.append(self.tensor([len(axes)], "S32", len(self.model.buffers) - 1))
        if options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        operator.outputs = self.graph.outputs = [self.tensor(shape, type_)]
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        self.graph.operators.append(operator)

    def serialize(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def add_pooling(chain: Chain, case: Case, type_: str) -> None:
    if case.layout == "NCHW":
        chain.add("TRANSPOSE", case.shape(layout="NHWC"), type_, [0, 2, 3, 1])
    options = schema.Pool2DOptionsT(
        padding=schema.Padding.SAME if case.padding else schema.Padding.VALID,
        strideW=case.stride,
        strideH=case.stride,
        filterWidth=case.window or case.width,
        filterHeight=case.window or case.height,
    )
    name = "MAX_POOL_2D" if case.is_max else "AVERAGE_POOL_2D"
    chain.add(name, case.shape(output=True, layout="NHWC"), type_, options=options)
    if case.layout == "NCHW":
        chain.add("TRANSPOSE", case.shape(output=True), type_, [0, 3, 1, 2])


def build(case: Case, values: Array, type_: str, *, mean: bool) -> Variant:
    chain = Chain(case.shape(), case.type)
    if type_ != case.type:
        chain.add("CAST", case.shape(), type_)
    if mean:
        axes = [2, 3] if case.layout == "NCHW" else [1, 2]
        chain.add("MEAN", case.shape(output=True), type_, axes, schema.ReducerOptionsT(keepDims=True))
    else:
        add_pooling(chain, case, type_)
    if type_ != case.type:
        chain.add("CAST", case.shape(output=True), case.type)

    interpreter = Interpreter(model_content=chain.serialize(), num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(chain.graph.inputs[0], values)
    same_padding = (case.pooled(case.width) - 1) * case.stride + case.window - case.width
    fetch = partial(interpreter.get_tensor, chain.graph.outputs[0])
    return Variant(interpreter.invoke, fetch, same_padding // 2 if case.padding else None)


def get_variants(case: Case, values: Array) -> Variants:
    return {
        f"{'mean' if mean else 'pooling'} in {type_}": partial(build, case, values, type_, mean=mean)
        for type_ in ([case.type, "F32"] if case.type == "F16" else [case.type])
        for mean in ([False] if case.window else [False, True])
    }

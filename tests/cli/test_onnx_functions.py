"""Model-local functions, which the reader inlines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from command_case import CommandCase
from onnx_writer import attribute, field, model, node, tensor, value

RUN = "run m.onnx -i in.npy -o out.npy"
X = np.array([[[-4, 2], [6, -8]]], np.float32)


def make_function(name: str, inputs: str, outputs: str, body: Sequence[bytes], extra: bytes = b"") -> bytes:
    signature = field(1, name) + field(10, "local") + field(4, *inputs.split()) + field(5, *outputs.split())
    return field(25, signature + field(7, *body) + extra)


def make_call(name: str, inputs: str, outputs: str, **attributes: Any) -> bytes:
    return node(name, inputs, outputs, **attributes) + field(7, "local")


def make_reference(name: str, target: str) -> bytes:
    return field(5, field(1, name) + field(21, target))


def make_call_chain(depth: int, calls_per_level: int, leaf: Sequence[bytes]) -> list[bytes]:
    """Returns the functions F0 to F<depth>, of which each calls the next."""
    functions = [make_function(f"F{depth}", "a", "a", leaf)]
    for level in range(depth):
        functions.append(make_function(f"F{level}", "a", "a", [make_call(f"F{level + 1}", "a", "")] * calls_per_level))
    return functions


class Functions(CommandCase):
    def save(self, nodes: Sequence[bytes], functions: Sequence[bytes], constants: Sequence[bytes] = ()) -> None:
        content = model(nodes, [value("x", X.shape)], "y", constants) + b"".join(functions)
        (self.directory / "m.onnx").write_bytes(content)
        np.save(self.directory / "in.npy", X)

    def assert_output(self, expected: Any) -> None:
        self.run_tarn(RUN)
        np.testing.assert_allclose(self.load("out.npy"), expected, rtol=1e-5, atol=1e-7)

    def test_nested_calls_have_their_own_names(self) -> None:
        two = node("Constant", "", "two", value_float=2.0)
        inner = make_function("Affine", "y b", "x", [two, node("Mul", "y two", "t"), node("Add", "t b", "x")])
        outer = make_function("Twice", "x b", "y", [make_call("Affine", "x b", "t"), make_call("Affine", "t b", "y")])
        nodes = [make_call("Twice", "x bias", "t"), make_call("Affine", "t x", "y")]
        self.save(nodes, [outer, inner], [tensor("bias", np.array(1, np.float32))])
        self.assert_output(2 * (4 * X + 3) + X)

    def test_attribute_references_and_defaults(self) -> None:
        body = [node("LeakyRelu", "a", "b") + make_reference("alpha", "slope")]
        functions = [
            make_function("Required", "a", "b", body, field(6, "slope")),
            make_function("Defaulted", "a", "b", body, field(11, attribute("slope", 0.5))),
            make_function(
                "Outer", "a", "b", [make_call("Defaulted", "a", "b") + make_reference("slope", "s")], field(6, "s")
            ),
        ]
        for call, slope in (
            (make_call("Required", "x", "y", slope=0.25), 0.25),
            (make_call("Required", "x", "y"), 0.01),
            (make_call("Defaulted", "x", "y"), 0.5),
            (make_call("Defaulted", "x", "y", slope=2.0), 2),
            (make_call("Outer", "x", "y", s=3.0), 3),
            (make_call("Outer", "x", "y"), 0.5),
        ):
            with self.subTest(slope=slope):
                self.save([call], functions)
                self.assert_output(np.where(X < 0, slope * X, X))

    def test_overloads(self) -> None:
        functions = [
            make_function("F", "a", "b", [node("Neg", "a", "b")]),
            make_function("F", "a", "b", [node("Relu", "a", "b")], field(13, "second")),
        ]
        self.save([make_call("F", "x", "t"), make_call("F", "t", "y") + field(8, "second")], functions)
        self.assert_output(np.maximum(-X, 0))
        self.save([make_call("F", "x", "y") + field(8, "third")], functions)
        self.assert_rejected(RUN, "the operator 'local.F:third'")

    def test_a_function_has_its_own_opset(self) -> None:
        body = [node("Softmax", "a", "b")]
        self.save([make_call("F", "x", "y")], [make_function("F", "a", "b", body, field(9, field(2, 11)))])
        self.assert_output(np.exp(X) / np.exp(X).sum())
        self.save([make_call("F", "x", "y")], [make_function("F", "a", "b", body, field(9, field(2, 30)))])
        self.assert_rejected(RUN, "its opset is 30")

    def test_optional_inputs_and_outputs(self) -> None:
        functions = [make_function("F", "a low high", "a b b", [node("Clip", "a low high", "b")])]
        constants = [tensor("one", np.array(1, np.float32))]
        self.save([make_call("F", "x one", "") + field(2, "", "y")], functions, constants)
        self.assert_output(np.maximum(X, 1))
        self.save([make_call("F", "x", "p q r") + field(1, "", "one"), node("Sum", "p q r", "y")], functions, constants)
        self.assert_output(X + 2 * np.minimum(X, 1))

    def test_invalid_calls_are_rejected(self) -> None:
        negate = make_function("F", "a", "b", [node("Neg", "a", "b")])
        call = make_call("F", "x", "y")
        cycle = [
            make_function(name, "a", "b", [make_call(other, "a", "b")]) for name, other in (("F", "G"), ("G", "F"))
        ]
        for nodes, functions, cause in (
            ([call], cycle, "the function 'F' is recursive"),
            ([call], [negate, negate], "defined twice"),
            ([make_call("F", "x x", "y")], [negate], "has 1 inputs and 1 outputs, but a call has 2 and 1"),
            ([make_call("F", "x", "y", slope=1.0)], [negate], "has no attribute 'slope'"),
            ([call], [make_function("F", "a", "b", [node("Neg", "x", "b")])], "'x (call 1)'"),
            ([call], [make_function("F", "a", "b", [node("LSTM", "a", "b")])], "'LSTM' (node 'F/LSTM')"),
            ([node("LeakyRelu", "x", "y") + make_reference("alpha", "slope")], [], "not in a function"),
        ):
            with self.subTest(cause):
                self.save(nodes, functions)
                self.assert_rejected(RUN, cause)

    def test_expansion_is_limited(self) -> None:
        large = [node("Constant", "", "c", value=np.zeros(1 << 18, np.float32))]
        for functions, cause in (
            (make_call_chain(40, 2, []), "100000 nodes after functions are inlined"),
            (make_call_chain(64, 1, []), "64 nested function calls"),
            (make_call_chain(10, 2, large), "bytes of inlined functions"),
        ):
            with self.subTest(cause):
                self.save([make_call("F0", "x", "y")], functions)
                self.assert_rejected(RUN, cause)

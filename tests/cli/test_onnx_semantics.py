"""Edge cases of ONNX's specification that its conformance cases leave out, and what the passes must not change."""

from collections.abc import Sequence

import numpy as np
from command_case import Array, CommandCase, make_random_array
from onnx_writer import attribute, field, model, node, tensor, value

RUN = "run m.onnx -i in.npy -o out.npy"


def make_int64_tensor(name: str, *numbers: int) -> bytes:
    return tensor(name, np.array(numbers, np.int64))


def convolve_pointwise(weights: Array, values: Array) -> Array:
    result: Array = np.einsum("oi,nihw->nohw", weights[:, :, 0, 0], values)
    return result


class Semantics(CommandCase):
    def save(self, nodes: Sequence[bytes], x: Array, constants: Sequence[bytes] = (), opset: int = 22) -> None:
        (self.directory / "m.onnx").write_bytes(
            model(nodes, [value("x", x.shape, x.dtype.name)], "y", constants, opset)
        )
        np.save(self.directory / "in.npy", x)

    def run_model(self) -> Array:
        self.run_tarn(RUN)
        return self.load("out.npy")

    def test_the_highest_opset_counts_and_must_be_known(self) -> None:
        softmax, x = [node("Softmax", "x", "y")], np.zeros((1, 2, 2), np.float32)
        self.save(softmax, x, opset=13)
        path = self.directory / "m.onnx"
        content = path.read_bytes()
        path.write_bytes(content + field(8, field(2, 11)))
        self.assert_arrays_equal(self.run_model(), x + np.float32(0.5))
        path.write_bytes(content.removesuffix(field(8, field(2, 13))) + field(8, field(1, "other") + field(2, 1)))
        self.assert_rejected(RUN, "imports no opset of the default domain")
        self.save(softmax, x, opset=29)
        self.assert_arrays_equal(self.run_model(), x + np.float32(0.5))
        self.save(softmax, x, opset=30)
        self.assert_rejected(RUN, "its opset is 30")

    def test_space_to_depth_in_both_modes(self) -> None:
        x = make_random_array((2, 3, 4, 6))
        for mode, order in (("DCR", (0, 3, 5, 1, 2, 4)), ("CRD", (0, 1, 3, 5, 2, 4))):
            self.save([node("SpaceToDepth", "x", "y", blocksize=2, mode=mode)], x, opset=28)
            expected = x.reshape(2, 3, 2, 2, 3, 2).transpose(order).reshape(2, 12, 2, 3)
            self.assert_arrays_equal(self.run_model(), expected)

    def test_a_float16_range_is_computed_in_float32(self) -> None:
        x = np.zeros(3000, np.float16)
        bounds = [tensor(name, np.array(bound, np.float16)) for name, bound in (("a", 0), ("b", 3000), ("c", 1))]
        self.save([node("Range", "a b c", "r", stash_type=1), node("Add", "x r", "y")], x, bounds, opset=27)
        self.assert_arrays_equal(self.run_model(), np.arange(3000).astype(np.float16))
        self.save([node("Range", "a b c", "y", stash_type=10)], x, bounds, opset=27)
        self.assert_rejected(RUN, "stash_type")

    def test_factors_of_half_tensors_keep_their_precision(self) -> None:
        x, weights = 50 * make_random_array((2, 3), np.float16), 60 * make_random_array((3, 4), np.float16)
        addend = np.full(4, 6e4, np.float16)
        constants = [tensor("w", weights), tensor("c", addend)]
        self.save([node("Gemm", "x w c", "y", alpha=1e-6, beta=1e-7)], x, constants)
        expected = 1e-6 * (x.astype(float) @ weights.astype(float)) + 1e-7 * addend.astype(float)
        np.testing.assert_allclose(self.run_model(), expected, rtol=2e-3)

    def test_training_is_rejected_and_its_absence_is_not(self) -> None:
        x = make_random_array((1, 2))
        dropout = [node("Dropout", "x ratio training", "y")]
        ratio = tensor("ratio", np.array(0.5, np.float32))
        self.save(dropout, x, [ratio, tensor("training", np.array(False))])
        self.assert_arrays_equal(self.run_model(), x)
        self.save(dropout, x, [ratio, tensor("training", np.array(True))])
        self.assert_rejected(RUN, "training mode")
        # Outputs that are omitted do not ask for training.
        normalization = node("BatchNormalization", "x one zero zero one", "y", epsilon=0.0) + field(2, "", "")
        self.save([normalization], x, [tensor("one", np.ones(2, np.float32)), tensor("zero", np.zeros(2, np.float32))])
        self.assert_arrays_equal(self.run_model(), x)

    def test_weights_are_standardized_by_their_own_statistics(self) -> None:
        x, weights, gains = (
            make_random_array((1, 2, 5)) + 1,
            make_random_array((1, 2, 5)),
            np.array([2, -3], np.float32),
        )
        constants = [tensor("w", weights), tensor("g", gains)]
        centered = weights - weights.mean(2, keepdims=True)
        expected = x + (centered / np.sqrt(weights.var(2, keepdims=True) + 1e-5) + 1) * gains[:, None]
        for opset, flag in ((13, b""), (15, field(5, attribute("training_mode", 1)))):
            nodes = [node("BatchNormalization", "w g g g g", "z m v") + flag, node("Add", "x z", "y")]
            self.save(nodes, x, constants, opset)
            np.testing.assert_allclose(self.run_model(), expected, atol=1e-5)
            self.save([node("BatchNormalization", "x g g g g", "y m v") + flag], x, constants, opset)
            self.assert_rejected(RUN, "training mode")

    def test_an_empty_slice_adds_nothing_to_a_concatenation(self) -> None:
        x = make_random_array((2, 3))
        nodes = [node("Slice", "x zero zero", "none"), node("Concat", "none x none", "y", axis=0)]
        self.save(nodes, x, [make_int64_tensor("zero", 0)])
        self.assert_arrays_equal(self.run_model(), x)
        self.save([nodes[0], node("Relu", "none", "y")], x, [make_int64_tensor("zero", 0)])
        self.assert_rejected(RUN, "no elements")

    def test_what_is_contradictory_or_ambiguous_is_rejected(self) -> None:
        x = make_random_array((4,))
        self.save([node("Split", "x", "y z", num_outputs=4)], x)
        self.assert_rejected(RUN, "num_outputs")
        self.save([node("Pad", "x pads", "y", mode="reflect")], x, [make_int64_tensor("pads", -2, 2)])
        self.assert_rejected(RUN, "negative pad")
        self.save([node("Pad", "x pads", "y", mode="reflect")], x, [make_int64_tensor("pads", -1, 2)])
        self.assert_arrays_equal(self.run_model(), x[[1, 2, 3, 2, 1]])

    def test_bool_inputs_outputs_and_casts(self) -> None:
        x = np.array([[True, False, False], [True, True, False]])
        self.save([node("Transpose", "x", "y")], x)
        self.assert_arrays_equal(self.run_model(), x.T)
        self.assertIn("3x2 bool  from 0 to 1", self.run_tarn("run m.onnx -i in.npy"))
        self.run_tarn("bench m.onnx --runs 1")
        self.save([node("Cast", "x", "y", to=1)], x)
        self.assert_arrays_equal(self.run_model(), x.astype(np.float32))
        nodes = [node("Cast", "c", "b", to=9), node("Concat", "x b", "y", axis=0)]
        self.save(nodes, x, [tensor("c", np.array([[0.25, 0, -256]], np.float32))])
        self.assert_arrays_equal(self.run_model(), np.vstack([x, [True, False, True]]))
        self.save([node("Identity", "c", "y")], x, [tensor("c", np.array([2], np.uint8).view(bool))])
        self.assert_rejected(RUN, "other than 0 and 1")

    def test_double_constants_are_computed_in_double(self) -> None:
        x = np.zeros(10, np.float32)
        listed = field(1, 1) + field(2, 11) + field(8, "big") + field(10, np.array(1e300).tobytes())
        constants = [listed, tensor("one", np.array(1.0)), make_int64_tensor("length", 1)]
        for nodes, expected in (
            ([node("Constant", "", "c", value=np.array(1 + 2**-40)), node("Sub", "c one", "d")], 2**-40),
            ([node("ConstantOfShape", "length", "c", value=np.array([4e300])), node("Div", "c big", "d")], 4),
            (
                [
                    node("Shape", "x", "shape"),
                    node("Cast", "shape", "size", to=11),
                    node("Constant", "", "c", value=np.array(0.7 - 1e-12)),
                    node("Mul", "size c", "product"),
                    node("Floor", "product", "d"),
                ],
                6,
            ),
        ):
            with self.subTest(expected=expected):
                self.save([*nodes, node("Cast", "d", "f", to=1), node("Add", "x f", "y")], x, constants)
                self.assert_arrays_equal(self.run_model(), x + np.float32(expected))
        self.save([node("Add", "big big", "y")], x, constants)
        self.assert_arrays_equal(self.run_model(), np.array([2e300]))

    def test_run_time_doubles_are_rejected(self) -> None:
        self.save([node("Cast", "x", "y", to=11)], np.zeros(2, np.float32))
        self.assert_rejected(RUN, "F64")
        self.save([node("Identity", "x", "y")], np.zeros(2))
        self.assert_rejected(RUN, "an input of type double")

    def test_gemm_takes_a_left_operand_of_any_rank(self) -> None:
        weights, addend = make_random_array((4, 5)), make_random_array((5,))
        constants = [tensor("w", weights), tensor("c", addend)]
        for shape, transpose in (((4,), 1), ((2, 3, 4), 0), ((2, 4, 3), 1)):
            x = make_random_array(shape)
            self.save([node("Gemm", "x w c", "y", transA=transpose, beta=2.0)], x, constants, opset=29)
            expected = (x.swapaxes(-1, -2) if transpose and x.ndim > 1 else x) @ weights + 2 * addend
            self.assertEqual(self.run_model().shape, expected.shape)
            np.testing.assert_allclose(self.load("out.npy"), expected, atol=1e-5)

    def test_mod_of_floats_takes_the_divisors_sign(self) -> None:
        left, right = np.array([5.5, -5.5, 4, 0, 1], np.float32), np.array([-2, 2, -2, -1, -np.inf], np.float32)
        self.save([node("Mod", "a b", "y")], left, [tensor("a", left), tensor("b", right)], opset=28)
        self.assertEqual(self.run_model().tobytes(), np.mod(left, right).tobytes())

    def test_normalization_after_a_concatenation_goes_into_its_parts(self) -> None:
        x, weights = make_random_array((2, 3, 4, 5)), make_random_array((7, 3, 1, 1))
        scale = np.arange(-3, 4, dtype=np.float32)
        constants = [tensor("u", weights[:2]), tensor("v", weights[2:]), tensor("s", scale), tensor("t", 1 + scale**2)]
        nodes = [
            node("Conv", "x u", "a"),
            node("Conv", "x v", "b"),
            node("Concat", "a b", "c", axis=1),
            node("BatchNormalization", "c s t s t", "d", epsilon=0.0),
            node("Swish", "d", "y"),
        ]
        self.save(nodes, x, constants, opset=24)
        s = scale[:, None, None]
        d = (convolve_pointwise(weights, x) - s) / np.sqrt(1 + s**2) * s + 1 + s**2
        np.testing.assert_allclose(self.run_model(), d / (1 + np.exp(-d)), atol=1e-5)
        self.assertNotIn("Scale and shift", self.run_tarn("inspect m.onnx"))

    def test_parts_are_joined_in_any_order(self) -> None:
        x, weights = make_random_array((2, 3, 3, 3)), make_random_array((3, 3, 1, 1))
        for axis in (1, 2):
            parts = dict(zip("abc", np.split(convolve_pointwise(weights, x), 3, axis), strict=True))
            for order in ("a b c b", "c a b c", "a b a", "b a c"):
                split = node("Split", "z", "a b c", axis=axis, num_outputs=3)
                nodes = [node("Conv", "x w", "z"), split, node("Concat", order, "y", axis=axis)]
                self.save(nodes, x, [tensor("w", weights)])
                expected = np.concatenate([parts[name] for name in order.split()], axis)
                np.testing.assert_allclose(self.run_model(), expected, atol=1e-6)

    def test_arithmetic_broadcasts_in_place_of_an_expand(self) -> None:
        x = make_random_array((2, 3))
        nodes = [node("ReduceMax", "x axes", "top"), node("Expand", "top shape", "wide")]
        constants = [make_int64_tensor("axes", 1), make_int64_tensor("shape", 2, 3)]
        self.save([*nodes, node("Sub", "wide x", "y")], x, constants)
        self.assert_arrays_equal(self.run_model(), x.max(1, keepdims=True) - x)
        self.assertNotIn("Expand", self.run_tarn("inspect m.onnx"))
        self.save([*nodes, node("Sub", "wide wide", "y")], x, constants)
        self.assert_arrays_equal(self.run_model(), np.zeros_like(x))

// F16 may cost accuracy, but must not turn a finite result into zero, infinity or NaN.

#include <algorithm>
#include <cmath>

#include "tests/graph/models.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(HalfPrecision, backend_context_names());

constexpr std::int64_t kChannelCount = 8;

// The nodes read "x", which is the 4x8 input times an identity matrix, so that it is stored in F16. They write "y".
Model make_model_after_product(std::vector<Node> nodes, std::vector<Constant> constants) {
  std::vector<float> identity(kChannelCount * kChannelCount);
  for (std::int64_t i = 0; i < kChannelCount; ++i) identity[(i * kChannelCount) + i] = 1;
  constants.push_back(constant("identity", {kChannelCount, kChannelCount}, identity));
  nodes.push_back({"", MatrixProductOp{}, {"input", "identity"}, {"x"}});
  return {.inputs = {{"input", {{4, kChannelCount}}}},
          .constants = std::move(constants),
          .nodes = std::move(nodes),
          .outputs = {"y"}};
}

// The input has a row of zeros, and other values up to `magnitude`.
void expect_f16_matches_f32(const Model& model, double magnitude, const Context& context) {
  RandomGenerator random(1);
  std::vector<double> input(4 * kChannelCount);
  std::generate(input.begin() + kChannelCount, input.end(),
                [&] { return magnitude * static_cast<double>(random.integer(-64, 64)) / 64; });
  Network declared = configured(model, context);
  Network half = configured(model, context, {.precision = Precision::F16});
  const std::vector<double> expected = run_on(declared, input);
  double peak = 0;
  for (const double value : expected) {
    ASSERT_TRUE(std::isfinite(value));
    peak = std::max(peak, std::abs(value));
  }
  SCOPED_TRACE(half.describe());
  expect_close(run_on(half, input), expected, peak / 200);
}

Node make_arithmetic(ArithmeticType type, std::vector<std::string> inputs, const std::string& output) {
  return {"", ArithmeticOp{type}, std::move(inputs), {output}};
}

Constant make_scalar(const std::string& name, float value) { return constant<float>(name, {}, {value}); }

TEST_P(HalfPrecision, StoresConvolutionsAndTheirConsumersInF16) {
  const Model model =
      make_model_after_product({make_arithmetic(ArithmeticType::Max, {"x", "one"}, "y")}, {make_scalar("one", 1)});
  const Network network = configured(model, context(), {.precision = Precision::F16});
  EXPECT_EQ(network.inputs()[0].tensor.info().type, DataType::F32);
  EXPECT_EQ(network.outputs()[0].tensor.info().type, DataType::F32);
  ASSERT_EQ(network.layers().size(), 4U);
  EXPECT_EQ(network.layers()[1].outputs[0].type, DataType::F16);
  EXPECT_EQ(network.layers()[2].inputs[1].type, DataType::F16);
}

TEST_P(HalfPrecision, KeepsEpsilons) {
  using enum ArithmeticType;
  const Node norm{"", ReduceOp{Reduction::L2, {-1}}, {"x"}, {"norm"}};
  const Node absolute{"", UnaryOp{UnaryType::Abs}, {"x"}, {"norm"}};
  const Node clamp{"", ActivationOp{Activation::clamp(1e-12F, INFINITY)}, {"norm"}, {"divisor"}};
  for (const Node& magnitude : {norm, absolute}) {
    for (const Node& guard : {clamp, make_arithmetic(Add, {"norm", "epsilon"}, "divisor")}) {
      const std::vector nodes{magnitude, guard, make_arithmetic(Divide, {"x", "divisor"}, "y")};
      expect_f16_matches_f32(make_model_after_product(nodes, {make_scalar("epsilon", 1e-12F)}), 2, context());
    }
  }
}

TEST_P(HalfPrecision, KeepsAnEpsilonThatIsFoldedIntoABias) {
  const std::vector nodes{make_arithmetic(ArithmeticType::Add, {"x", "epsilon"}, "divisor"),
                          make_arithmetic(ArithmeticType::Divide, {"input", "divisor"}, "y")};
  expect_f16_matches_f32(make_model_after_product(nodes, {make_scalar("epsilon", 1e-8F)}), 2, context());
}

TEST_P(HalfPrecision, KeepsLargeFactors) {
  using enum ArithmeticType;
  for (const float factor : {-1e12F, 1e3F, 1e-9F}) {
    const Node relu{"", ActivationOp{Activation::relu()}, {"x"}, {"mask"}};
    const std::vector masked{relu, make_arithmetic(Multiply, {"mask", "factor"}, "bias"),
                             make_arithmetic(Add, {"x", "bias"}, "scores"), Node{"", SoftmaxOp{}, {"scores"}, {"y"}}};
    for (const std::vector<Node>& nodes : {{make_arithmetic(Multiply, {"x", "factor"}, "y")}, masked}) {
      expect_f16_matches_f32(make_model_after_product(nodes, {make_scalar("factor", factor)}), 128, context());
    }
  }
}

TEST_P(HalfPrecision, KeepsSumsSquaresAndWhatFollowsThem) {
  using enum ArithmeticType;
  const Node product{"", MatrixProductOp{}, {"wide", "identity"}, {"y"}};
  const std::vector<std::vector<Node>> models{
      {make_arithmetic(Multiply, {"x", "x"}, "wide"), product},
      {make_arithmetic(SquaredDifference, {"x", "one"}, "wide"), product},
      {{"", UnaryOp{UnaryType::Abs}, {"x"}, {"a"}}, {"", ReduceOp{Reduction::Sum}, {"a"}, {"y"}}},
      {{"", GemmOp{.transpose_right = true}, {"x", "x"}, {"y"}}},
      {{"", PadOp{{0, 1, 0, 0}, PadMode::Constant, -1e9}, {"x"}, {"y"}}},
  };
  for (const std::vector<Node>& nodes : models) {
    expect_f16_matches_f32(make_model_after_product(nodes, {make_scalar("one", 1)}), 32768, context());
  }
}

TEST_P(HalfPrecision, RoundsAnF16OperationOfSeveralStepsOnce) {
  const auto run = [](const Operation& operation, std::vector<std::string> inputs) {
    const Model model{.inputs = {{"x", {{1, 1}, DataType::F16}}},
                      .constants = {constant<Half>("c", {1, 1}, {Half(-49152.F)})},
                      .nodes = {{"", operation, std::move(inputs), {"y"}}},
                      .outputs = {"y"}};
    Network network = configured(model, context());
    Network half_arithmetic = configured(model, context(), {.precision = Precision::F16});
    EXPECT_EQ(run_on(half_arithmetic, {49152}), run_on(network, {49152}));
    return run_on(network, {49152}).at(0);
  };
  EXPECT_EQ(run(GemmOp{.alpha = 0x1p-20F}, {"x", "x"}), 2304);
  EXPECT_EQ(run(GemmOp{.alpha = 0x1p-20F}, {"x", "c"}), -2304);
  EXPECT_EQ(run(GemmOp{.beta = 49152}, {"x", "x", "c"}), 0);
  EXPECT_EQ(run(ArithmeticOp{.average = true}, {"x", "x"}), 49152);
  EXPECT_EQ(run(ArithmeticOp{}, {"x", "x", "c"}), 49152);
  EXPECT_EQ(run(ScaleOp{2, {-65536}}, {"x"}), 32768);
}

}  // namespace
}  // namespace tarn::test

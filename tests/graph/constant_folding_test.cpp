#include "tests/graph/models.h"
#include "tests/support/contexts.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(ConstantFolding, backend_context_names());

Constant make_int64(const std::string& name, std::int64_t value) { return constant<std::int64_t>(name, {}, {value}); }

// The nodes compute "y" from constants alone, so the network only copies it to its port.
std::vector<double> fold_nodes(std::vector<Node> nodes, std::vector<Constant> constants, const Context& context) {
  Network network =
      configured({.constants = std::move(constants), .nodes = std::move(nodes), .outputs = {"y"}}, context);
  EXPECT_EQ(network.layers().size(), 1U);
  require(network.run());
  return read_values(network.outputs()[0]);
}

TEST_P(ConstantFolding, ComputesWeightsWithAnyOperator) {
  const Model model{
      .inputs = {{"x", {{1, 1, 1, 1}}}},
      .constants = {constant<std::int8_t>("quantized", {2, 1, 1, 2}, {3, 7, -9, -5}),
                    constant<float>("scales", {2}, {0.5, 2}), constant<std::int8_t>("zero_points", {2}, {1, -1}),
                    constant<std::int32_t>("int32_bias", {2}, {200, -3})},
      .nodes = {{"", DequantizeOp{.axis = 0}, {"quantized", "scales", "zero_points"}, {"floats"}},
                {"", PoolingOp{PoolingInfo::global(PoolingType::Average)}, {"floats"}, {"pooled"}},
                {"", ActivationOp{Activation::leaky_relu(0.25F)}, {"pooled"}, {"weights"}},
                {"", DequantizeOp{.axis = 0}, {"int32_bias", "scales"}, {"bias"}},
                {"", ConvolutionOp{}, {"x", "weights", "bias"}, {"y"}}},
      .outputs = {"y"}};
  Network network = configured(model, context());
  EXPECT_EQ(network.layers().size(), 1U);
  EXPECT_EQ(run_on(network, {10}), (std::vector<double>{120, -36}));
}

TEST_P(ConstantFolding, ClipsQuantizedWeights) {
  const std::vector<Node> nodes{{"", QuantizeOp{}, {"x", "scale", "zero"}, {"quantized"}},
                                {"", ActivationOp{{ActivationType::Clamp}}, {"quantized", "lowest"}, {"clipped"}},
                                {"", DequantizeOp{}, {"clipped", "scale", "zero"}, {"y"}}};
  const std::vector constants{constant<float>("x", {2}, {-100, 3}), constant<float>("scale", {}, {0.5}),
                              constant<std::int8_t>("zero", {}, {0}), constant<std::int8_t>("lowest", {}, {-127})};
  EXPECT_EQ(fold_nodes(nodes, constants, context()), (std::vector{-63.5, 3.0}));
}

TEST_P(ConstantFolding, GivesTruthValuesThatAreReadAsBytes) {
  Network network = configured(
      {.constants = {make_int64("one", 1)}, .nodes = {{"", FormulaOp{}, {"one", "one"}, {"y"}}}, .outputs = {"y"}},
      context());
  ASSERT_OK(network.run());
  const Tensor& output = network.outputs()[0].tensor;
  EXPECT_EQ(output.info().type, DataType::Bool);
  std::vector<std::uint8_t> truth(1);
  ASSERT_OK(output.read(truth));
  EXPECT_EQ(truth[0], 1);
  EXPECT_EQ(get_value(output.map()).as<std::uint8_t>().size(), 1U);
}

TEST_P(ConstantFolding, CountsLargeRangesExactly) {
  const auto fold_offsets = [](std::int64_t start, std::int64_t limit, std::int64_t step, std::int64_t unit) {
    return fold_nodes(
        {{"", FormulaOp{Formula::Range}, {"start", "limit", "step"}, {"range"}},
         {"", ArithmeticOp{ArithmeticType::Subtract}, {"range", "start"}, {"offsets"}},
         {"", ArithmeticOp{ArithmeticType::Divide}, {"offsets", "unit"}, {"y"}}},
        {make_int64("start", start), make_int64("limit", limit), make_int64("step", step), make_int64("unit", unit)},
        context());
  };
  constexpr std::int64_t kLarge = std::int64_t{1} << 60;
  EXPECT_EQ(fold_offsets(kLarge + 1, kLarge + 4, 1, 1), (std::vector<double>{0, 1, 2}));
  EXPECT_EQ(fold_offsets(kLarge + 4, kLarge - 1, -2, 1), (std::vector<double>{0, -2, -4}));
  EXPECT_EQ(fold_offsets(INT64_MIN, 1, 4 * kLarge, 4 * kLarge), (std::vector<double>{0, 1, -2}));
}

TEST_P(ConstantFolding, ComputesDoublesInDoublePrecision) {
  // In F32, the product would round to 7.
  const std::vector<Node> nodes{{"", CastOp{DataType::F64}, {"ten"}, {"size"}},
                                {"", ArithmeticOp{ArithmeticType::Multiply}, {"size", "factor"}, {"product"}},
                                {"", FormulaOp{Formula::Floor}, {"product"}, {"floor"}},
                                {"", CastOp{DataType::S32, true}, {"floor"}, {"y"}}};
  EXPECT_EQ(fold_nodes(nodes, {make_int64("ten", 10), constant<double>("factor", {}, {0.7 - 1e-12})}, context()),
            std::vector<double>{6});
}

TEST_P(ConstantFolding, KeepsALargeInt64PadValueOrRefusesIt) {
  constexpr std::int64_t kLarge = std::int64_t{1} << 40;
  const std::vector constants{constant<std::int64_t>("x", {1}, {kLarge * 3}),
                              constant<std::int64_t>("pads", {2}, {1, 0}), make_int64("value", kLarge)};
  const Node pad{"", PadOp{}, {"x", "pads", "value"}, {"padded"}};
  const Node divide{"", ArithmeticOp{ArithmeticType::Divide}, {"padded", "value"}, {"y"}};
  EXPECT_EQ(fold_nodes({pad, divide}, constants, context()), (std::vector<double>{1, 3}));

  Model model{.constants = constants, .nodes = {pad}, .outputs = {"padded"}};
  EXPECT_FAILS(Unsupported, "the output 'padded' has the value 1099511627776", Network::validate(model));
  model.constants.erase(model.constants.begin());
  model.inputs = {{.name = "x", .info = {{1}, DataType::S32}, .int64 = true}};
  EXPECT_FAILS(Unsupported, "the pad value has the value 1099511627776", Network::validate(model));
}

TEST(ModelErrors, NameTheTensorThatIsTooLargeAndTheLimit) {
  const Model model{.inputs = {{"x", {{1, 40'000, 30'000}, DataType::QU8}}},
                    .nodes = {{"flatten", FlattenOp{}, {"x"}, {"features"}}},
                    .outputs = {"features"}};
  const Status status = Network::validate(model);
  EXPECT_FAILS(Unsupported, "tensor 'features': the shape 1x1200000000 is too large", status);
  EXPECT_FAILS(Unsupported, "1073741824 elements per axis", status);
}

}  // namespace
}  // namespace tarn::test

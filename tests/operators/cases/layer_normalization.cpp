#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>

#include "runtime/functions/operator_function.h"
#include "tests/graph/models.h"
#include "tests/operators/operator_case.h"
#include "tests/support/contexts.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(LayerNormalizationTest, every_context_name());

constexpr LayerApi kLayerNormalizationApi{"LayerNormalization"};
constexpr Tolerance kNormalizationTolerance{4e-6, 4e-6};

// The operator has no public layer.
struct LayerNormalizationFunction : Function {
  LayerNormalizationFunction() : Function(kLayerNormalizationApi.name) {}
};

Values reference_layer_normalization(const Values& input, const Values& scale, const std::optional<Values>& bias,
                                     const LayerNormalizationOp& info) {
  const Dims& shape = input.info.shape;
  std::size_t length = 1;
  for (std::size_t axis = normalize_index(info.axis, shape.size()); axis < shape.size(); ++axis) {
    length *= static_cast<std::size_t>(shape[axis]);
  }
  Values standardized = input;
  for (std::size_t first = 0; first < input.elements.size(); first += length) {
    const std::span<double> row = std::span(standardized.elements).subspan(first, length);
    double sum = 0;
    for (const double value : row) sum += value;
    const double mean = sum / static_cast<double>(length);
    double squares = 0;
    for (const double value : row) squares += (value - mean) * (value - mean);
    const double deviation = std::sqrt((squares / static_cast<double>(length)) + info.epsilon);
    for (double& value : row) value = (value - mean) / deviation;
  }
  return tabulate(input.info, shape, [&](Dims position) {
    return (standardized.at(position) * scale.at(position)) + (bias ? bias->at(position) : 0);
  });
}

// `expected_kernel` is a substring of describe().
testing::AssertionResult verify_normalization(OperatorTester& tester, const Values& input, const Values& scale,
                                              const std::optional<Values>& bias, const LayerNormalizationOp& info,
                                              const std::string& expected_kernel = "layer normalization") {
  const Tensor input_tensor = tester.add_input(input);
  const Tensor scale_tensor = tester.add_input(scale);
  const Tensor output = tester.add_output(reference_layer_normalization(input, scale, bias, info));
  const op::LayerNormalization definition(info);
  LayerNormalizationFunction function;
  require(bias ? kLayerNormalizationApi.configure(function, definition,
                                                  {input_tensor, scale_tensor, tester.add_input(*bias)}, {output})
               : kLayerNormalizationApi.configure(function, definition, {input_tensor, scale_tensor}, {output}));
  EXPECT_TRUE(function.describe().contains(expected_kernel)) << function.describe();
  return tester.run_and_verify(function, kNormalizationTolerance);
}

TEST_P(LayerNormalizationTest, NormalizesFromAnyAxisWithBroadcastScaleAndBias) {
  for (const std::size_t seed : sample(120, 24)) {
    OperatorTester tester(context(), seed);
    const auto rank = 1 + static_cast<std::int64_t>(seed % 6);
    const Values input = tester.random_tensor(tester.random_info(rank, tester.random_float_type()), 3);
    const LayerNormalizationOp info{tester.integer(-rank, rank - 1), tester.pick({1e-5F, 0.25F})};
    const auto make_parameter = [&] {
      const Dims& shape = input.info.shape;
      const bool is_one_row = tester.chance(0.5);
      const std::size_t first_axis = normalize_index(is_one_row ? info.axis : tester.integer(0, rank), shape.size());
      TensorInfo parameter{Dims(std::span(shape.begin() + first_axis, shape.end())), input.info.type};
      for (std::size_t axis = 0; !is_one_row && axis < parameter.shape.size(); ++axis) {
        if (tester.chance(0.3)) parameter.shape[axis] = 1;
      }
      return tester.random_tensor(parameter, 2);
    };
    const Values scale = make_parameter();
    const std::optional<Values> bias = tester.chance(0.7) ? std::optional(make_parameter()) : std::nullopt;
    ASSERT_TRUE(verify_normalization(tester, input, scale, bias, info)) << "seed " << seed;
  }
}

// E[x^2] - E[x]^2 would lose the whole variance of these rows, and F16 statistics would overflow.
TEST_P(LayerNormalizationTest, IsAccurateWithALargeMeanInEveryKernel) {
  const std::vector<std::pair<Dims, std::string>> cases{{{70, 16}, "single ("},
                                                        {{70, 7}, "single, unaligned"},
                                                        {{3, 768}, "shared ("},
                                                        {{2, 20011}, "shared, unaligned"}};
  for (const auto& [shape, gles_kernel] : cases) {
    for (const DataType type : {DataType::F32, DataType::F16}) {
      OperatorTester tester(context(), 0, false);
      Values input = tester.random_tensor({shape, type}, type == DataType::F32 ? 2 : 600);
      for (double& value : input.elements) value = stored(type, value + (type == DataType::F32 ? 1e6 : 6e4));
      const Values scale = tester.random_tensor({{shape[1]}, type});
      const Values bias = tester.random_tensor({{shape[1]}, type});
      EXPECT_TRUE(verify_normalization(tester, input, scale, bias, {}, on_cpu() ? "normalization (" : gles_kernel));
    }
  }
}

TEST_P(LayerNormalizationTest, KeepsConstantAndNonFiniteRowsApart) {
  OperatorTester tester(context(), 0);
  const Values input{{{4, 3}}, {7, 7, 7, 1, NAN, 3, 1, 2, 4, 1, INFINITY, 3}};
  EXPECT_TRUE(verify_normalization(tester, input, {{{3}}, {1, 2, 3}}, Values{{{3}}, {4, 5, 6}}, {}));
}

TEST_P(LayerNormalizationTest, RunsOnnxConformanceModelsWithRunTimeAndConstantParameters) {
  const std::filesystem::path directory = "/usr/share/libonnx-testdata/data/node";
  if (!std::filesystem::exists(directory)) GTEST_SKIP() << "libonnx-testdata is not installed";
  const std::vector<std::pair<std::string, LayerNormalizationOp>> cases{
      {"default_axis", {-1, 1e-5F}}, {"4d_axis1", {1, 1e-5F}}, {"3d_axis_negative_2_epsilon", {-2, 0.1F}}};
  for (const auto& [name, info] : cases) {
    SCOPED_TRACE(name);
    Model model = get_value(Model::load(directory / ("test_layer_normalization_" + name) / "model.onnx"));
    EXPECT_FAILS(Unsupported, "Mean", Network::validate(model));
    model.outputs.resize(1);

    Network network;
    ASSERT_OK(network.configure(model, context()));
    OperatorTester tester(context(), 0);
    std::vector<Values> inputs;
    for (const Port& port : network.inputs()) {
      inputs.push_back(tester.random_tensor({port.tensor.info().shape}));
      write_values(port, inputs.back().elements);
    }
    const Values expected = reference_layer_normalization(inputs.at(0), inputs.at(1), inputs.at(2), info);
    expect_close(run_on(network, inputs[0].elements), expected.elements, 4e-6);

    for (std::size_t index = 1; index < inputs.size(); ++index) {
      const auto& [parameter, elements] = inputs[index];
      const std::vector<float> floats(elements.begin(), elements.end());
      model.constants.push_back(constant(model.inputs[index].name, parameter.shape, floats));
    }
    model.inputs.resize(1);
    ASSERT_OK(network.configure(model, context()));
    expect_close(run_on(network, inputs[0].elements), expected.elements, 4e-6);
  }
}

TEST(LayerNormalizationThreads, MatchSingleThreadedResultsBitForBit) {
  const Dims shape{301, 1001};
  RandomGenerator random(1);
  const std::vector<double> values = random_values(random, DataType::F32, shape.elements());
  const auto compute_results = [&](const std::string& context_name, Guard guard) {
    const Context& context = *shared_context(context_name);
    TestTensor input(context, {shape}, guard);
    const TestTensor output(context, {shape}, guard);
    input.write(values);
    const Tensor scale = get_value(input.tensor().view({.shape = {shape[1]}}));
    LayerNormalizationFunction function;
    require(
        kLayerNormalizationApi.configure(function, LayerNormalizationOp{}, {input.tensor(), scale}, {output.tensor()}));
    require(function.run());
    return output.read();
  };
  EXPECT_TRUE(identical(compute_results("threads", Guard::Front), compute_results(cpu_targets().front(), Guard::Back)));
}

TEST(LayerNormalizationValidation, RejectsInvalidArguments) {
  const auto validate = [](const LayerNormalizationOp& info, const TensorInfo& input, const TensorInfo& scale) {
    return kLayerNormalizationApi.validate(info, {input, scale}, {input}, std::nullopt);
  };
  const TensorInfo floats{{2, 3}};
  EXPECT_OK(validate({}, floats, {{3}}));
  EXPECT_FAILS(InvalidArgument, "axis 2", validate({.axis = 2}, floats, {{3}}));
  EXPECT_FAILS(InvalidArgument, "epsilon is -1", validate({.epsilon = -1}, floats, {{3}}));
  EXPECT_FAILS(InvalidArgument, "do not broadcast", validate({}, floats, {{2}}));
  EXPECT_FAILS(InvalidArgument, "scale is 4x2x3", validate({}, floats, {{4, 2, 3}}));
  EXPECT_FAILS(InvalidArgument, "scale is F16", validate({}, floats, {{3}, DataType::F16}));
  EXPECT_FAILS(Unsupported, "F32 or F16", validate({}, {{2, 3}, DataType::QU8}, {{3}, DataType::QU8}));
}

}  // namespace

template <>
OperatorCase make_random_case<op::LayerNormalization>(CaseGenerator& generator, DataType type) {
  std::vector<TensorInfo> inputs{generator.draw_tensor(1, 6, type)};
  const Dims shape = inputs[0].shape;
  const LayerNormalizationOp info{generator.draw_axis(std::max<std::size_t>(shape.size(), 1)),
                                  generator.draw_float(1e-5F, 0.1F)};
  for (std::size_t remaining = 1 + generator.draw_index(2); remaining > 0; --remaining) {
    TensorInfo& parameter = inputs.emplace_back(TensorInfo{.type = type});
    for (std::size_t axis = generator.draw_index(shape.size() + 1); axis < shape.size(); ++axis) {
      parameter.shape.push_back(generator.draw_one_in(5) ? 1 : shape[axis]);
    }
  }
  const auto compute_expected = [=](const std::vector<Values>& values, std::span<const TensorInfo> /*outputs*/) {
    const std::optional<Values> bias = values.size() > 2 ? std::optional(values[2]) : std::nullopt;
    return make_ranges(reference_layer_normalization(values[0], values[1], bias, info), 1e-5);
  };
  return {op::LayerNormalization(info), inputs, compute_expected};
}

template <>
std::vector<StressCase> make_stress_cases<op::LayerNormalization>(const TensorInfo& image) {
  const TensorInfo channels{{image.shape[3]}};
  return {{LayerNormalizationOp{}, {image, channels, channels}}};
}

}  // namespace tarn::test

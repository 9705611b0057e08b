// The accuracy of the default plan on data that Winograd's method alone would get wrong.

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/convolution/reference.h"
#include "tests/support/allocations.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace tarn::test::winograd {
namespace {

constexpr double kTolerance = 1e-4;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The coordinates of an element of an NCHW array. For weights, `image` is the filter.
struct Position {
  std::int64_t image;
  std::int64_t channel;
  std::int64_t y;
  std::int64_t x;
};

// Replaces each value by `update(value, position)`, rounded to F32.
void update_values(Array& array, const auto& update) {
  const Dims& shape = array.shape;
  array.values.resize(shape.elements());
  for (std::int64_t index = 0; double& value : array.values) {
    const std::int64_t row = index / shape[3];
    const std::int64_t plane = row / shape[2];
    const Position position{plane / shape[1], plane % shape[1], row % shape[2], index++ % shape[3]};
    value = static_cast<float>(update(value, position));
  }
}

// A convolution with SAME padding, whose values start as dense random numbers.
struct Problem {
  explicit Problem(std::uint64_t seed, const Dims& input_shape = {1, 32, 20, 20},
                   const Dims& weight_shape = {64, 32, 3, 3})
      : random(seed), input{input_shape}, weights{weight_shape}, bias(weight_shape[0]) {
    update_values(input, [&](double, Position) { return random.uniform(-1, 1); });
    update_values(weights, [&](double, Position) { return random.uniform(-0.2, 0.2); });
  }

  [[nodiscard]] Dims get_output_shape() const {
    return {input.shape[0], weights.shape[0], input.shape[2], input.shape[3]};
  }

  RandomGenerator random;
  Array input;
  Array weights;
  std::vector<float> bias;
  Array residual{};
  ConvolutionInfo info{.padding = Padding::same_upper()};
  DataType type = DataType::F32;
};

std::vector<double> run_layer(const Context& context, const Problem& problem, ConvolutionPlan plan) {
  TestTensor input(context, {problem.input.shape, problem.type});
  TestTensor residual(context, {problem.get_output_shape(), problem.type});
  const TestTensor output(context, {problem.get_output_shape(), problem.type});
  input.write(problem.input.values);
  const std::vector<float> weight_values(problem.weights.values.begin(), problem.weights.values.end());
  const Weights weights{{problem.weights.shape}, std::as_bytes(std::span(weight_values))};
  const Weights bias{{{problem.weights.shape[0]}}, std::as_bytes(std::span(problem.bias))};
  ConvolutionInfo info = problem.info;
  info.plan = plan;
  ConvolutionLayer layer;
  if (problem.residual.values.empty()) {
    require(layer.configure(input.tensor(), weights, bias, output.tensor(), info));
  } else {
    residual.write(problem.residual.values);
    require(layer.configure_with_residual(input.tensor(), weights, bias, residual.tensor(), output.tensor(), info));
  }
  EXPECT_EQ(layer.describe().contains("winograd"), plan == ConvolutionPlan::Auto) << layer.describe();
  const std::size_t initial_allocation_count = allocation_count();
  const bool has_run = layer.run().ok();
  EXPECT_EQ(allocation_count(), initial_allocation_count);
  EXPECT_TRUE(has_run);
  return output.read();
}

Array get_magnitudes(Array array) {
  for (double& value : array.values) value = std::abs(value);
  return array;
}

// Checks every guarantee of ConvolutionPlan::Auto.
testing::AssertionResult is_accurate(const Context& context, const Problem& problem) {
  const std::vector<double> actual = run_layer(context, problem, ConvolutionPlan::Auto);
  const std::vector<double> direct = run_layer(context, problem, ConvolutionPlan::Direct);
  const Array sums = reference_convolution(problem.input, problem.weights, problem.info);
  const Array magnitudes =
      reference_convolution(get_magnitudes(problem.input), get_magnitudes(problem.weights), problem.info);
  const auto plane_size = static_cast<std::size_t>(sums.shape[2] * sums.shape[3]);
  double max_output = 0;
  double max_error = 0;
  double max_direct_error = 0;
  for (std::size_t index = 0; index < actual.size(); ++index) {
    const double bias = problem.bias[index / plane_size % problem.bias.size()];
    const double residual = problem.residual.values.empty() ? 0 : problem.residual.values[index];
    const double expected = reference_activation(problem.info.activation, sums.values[index] + bias + residual);
    const double magnitude = magnitudes.values[index];
    // A window of zeros, or with a NaN or an infinity, must give the direct result.
    bool is_correct = actual[index] == direct[index] || (std::isnan(actual[index]) && std::isnan(direct[index]));
    if (magnitude != 0 && std::isfinite(magnitude)) {
      const double rounding = problem.type == DataType::F16 ? std::max(0x1p-11 * std::abs(expected), 0x1p-25) : 0;
      const double error = std::abs(actual[index] - expected) - rounding;
      is_correct |= error <= (kTolerance * magnitude) + (0x1p-21 * (std::abs(bias) + std::abs(residual)));
      max_output = std::max(max_output, std::abs(expected));
      max_error = std::max(max_error, error);
      max_direct_error = std::max(max_direct_error, std::abs(direct[index] - expected) - rounding);
    }
    if (!is_correct) {
      return testing::AssertionFailure() << "output " << index << " is " << actual[index] << ", expected " << expected
                                         << "; the sum of magnitudes is " << magnitude;
    }
  }
  if (max_error > kTolerance * max_output && max_direct_error <= kTolerance * max_output) {
    return testing::AssertionFailure() << "the error is " << max_error << ", and the largest output " << max_output;
  }
  return testing::AssertionSuccess();
}

// Returns the fraction of the outputs whose rounding differs from the direct plan's.
double get_transformed_fraction(const Context& context, const Problem& problem) {
  const std::vector<double> actual = run_layer(context, problem, ConvolutionPlan::Auto);
  const std::vector<double> direct = run_layer(context, problem, ConvolutionPlan::Direct);
  double count = 0;
  for (std::size_t index = 0; index < actual.size(); ++index) count += std::abs(actual[index] - direct[index]) > 0;
  return count / static_cast<double>(actual.size());
}

// Returns `count` factors that are log-uniform over up to `max_decades` orders of magnitude.
std::vector<double> make_scales(RandomGenerator& random, std::size_t count, double max_decades) {
  const double decades = random.uniform(0, max_decades);
  std::vector<double> scales(count);
  for (double& scale : scales) scale = std::pow(10, decades * random.uniform(-0.5, 0.5));
  return scales;
}

// Applies one random kind of structure to inputs or to weights.
void add_structure(RandomGenerator& random, Array& array) {
  const Dims& shape = array.shape;
  // The values of a group share their coordinates along a random subset of the axes, and are changed together.
  const std::uint64_t axes = random.pick<std::uint64_t>({1, 2, 3, 4, 8, 12, 13, 14, 15, 15});
  const auto get_group = [&](const Position& position) {
    const std::array coordinates{position.image, position.channel, position.y, position.x};
    std::int64_t group = 0;
    for (std::size_t axis = 0; axis < 4; ++axis) {
      if ((axes >> axis) % 2 == 1) group = (group * shape[axis]) + coordinates.at(axis);
    }
    return static_cast<std::size_t>(group);
  };
  const std::size_t group_count = get_group({shape[0] - 1, shape[1] - 1, shape[2] - 1, shape[3] - 1}) + 1;
  std::vector<double> scales(group_count, 1);
  switch (random.integer(0, 5)) {
    case 0:
      scales = make_scales(random, group_count, random.pick({2, 4, 12}));
      break;
    case 1:
      for (const double density = random.pick({0.03, 0.1, 0.2, 0.5, 0.9, 0.97}); double& scale : scales) {
        scale = random.chance(density) ? 1 : 0;
      }
      break;
    case 2:
    case 3:
      for (const double outlier = std::pow(10, random.uniform(0.5, 4)); double& scale : scales) {
        if (random.chance(std::max(0.01, 1 / static_cast<double>(group_count)))) scale = outlier;
      }
      break;
    case 4:
      return update_values(array, [](double value, Position) { return std::abs(value); });
    default:
      return update_values(array, [](double value, Position) { return std::max(value, 0.); });
  }
  update_values(array, [&](double value, Position position) { return value * scales[get_group(position)]; });
}

Problem make_random_problem(std::uint64_t seed) {
  RandomGenerator random(~seed);
  const auto [height, width] = random.pick<std::pair<int, int>>({{3, 3}, {3, 3}, {3, 3}, {3, 3}, {1, 7}, {5, 1}});
  // With fewer channels, some targets would select the direct kernel.
  const std::int64_t channel_count = height == width ? random.pick({32, 35}) : 96;
  const Dims input_shape{2, channel_count, random.integer(11, 12), 12};
  Problem problem(seed, input_shape, {height == width ? 62 : 94, channel_count, height, width});
  for (auto count = random.integer(1, 3); count > 0; --count) add_structure(random, problem.input);
  for (auto count = random.integer(0, 2); count > 0; --count) add_structure(random, problem.weights);
  if (random.chance(0.2)) {
    problem.input.values[random.bits() % problem.input.values.size()] = random_special(random);
  }
  if (random.chance(0.3)) {
    for (float& value : problem.bias) value = static_cast<float>(random.uniform(-1, 1));
  }
  if (random.chance(0.2)) {
    problem.residual.shape = problem.get_output_shape();
    update_values(problem.residual, [&](double, Position) { return random.uniform(-1, 1); });
  }
  problem.info.activation = random.pick<Activation>({{}, {}, Activation::relu(), Activation::leaky_relu(0.1F)});
  if (random.chance(0.15)) {
    problem.type = DataType::F16;
    for (Array* array : {&problem.input, &problem.residual}) {
      for (double& value : array->values) value = stored(DataType::F16, value);
    }
  }
  return problem;
}

TARN_CONTEXT_SUITE(Winograd, cpu_context_names());

TEST_P(Winograd, MeetsItsBoundsOnSparseAndWideRangeData) {
  for (const std::size_t seed : sample(is_large_suite() ? 1000 : 48, 3)) {
    EXPECT_TRUE(is_accurate(context(), make_random_problem(seed))) << "seed " << seed;
  }
}

TEST_P(Winograd, TransformsOrdinaryData) {
  Problem problem(1);
  update_values(problem.input, [](double value, Position) { return std::max(value, 0.); });
  EXPECT_GT(get_transformed_fraction(context(), problem), 0.8);
  EXPECT_TRUE(is_accurate(context(), problem));
}

TEST_P(Winograd, GivesExactlyTheBiasForAWindowOfZeros) {
  Problem problem(2);
  std::ranges::fill(problem.bias, 0.3F);
  update_values(problem.input, [](double value, Position at) { return at.y % 9 < 3 && at.x % 7 < 3 ? 0 : value; });
  const std::vector<double> output = run_layer(context(), problem, ConvolutionPlan::Auto);
  EXPECT_EQ(output[(10 * 20) + 8], 0.3F);
  EXPECT_TRUE(is_accurate(context(), problem));
}

TEST_P(Winograd, CountsAMaskExactly) {
  Problem problem(3);
  update_values(problem.input, [](double, Position at) { return (at.y / 5) % 2 == (at.x / 6) % 2; });
  update_values(problem.weights, [](double, Position) { return 1; });
  EXPECT_EQ(run_layer(context(), problem, ConvolutionPlan::Auto),
            reference_convolution(problem.input, problem.weights, problem.info).values);
}

TEST_P(Winograd, KeepsSumsOfNonNegativeProductsNonNegative) {
  Problem problem(4);
  update_values(problem.input, [](double value, Position at) { return at.y % 6 + at.x % 5 == 0 ? value * value : 0; });
  problem.weights = get_magnitudes(problem.weights);
  EXPECT_EQ(std::ranges::min(run_layer(context(), problem, ConvolutionPlan::Auto)), 0);
}

TEST_P(Winograd, ConfinesAnOutlierToItsWindows) {
  for (const double outlier : {1e3, 1e20, -3e38, kInfinity, -kInfinity, std::nan("")}) {
    Problem problem(5);
    problem.input.values[(((7 * 20) + 9) * 20) + 10] = static_cast<float>(outlier);
    EXPECT_TRUE(is_accurate(context(), problem)) << outlier;
    EXPECT_GT(get_transformed_fraction(context(), problem), 0.6) << outlier;
  }
}

TEST_P(Winograd, PropagatesScatteredNaNs) {
  Problem problem(6);
  update_values(problem.input, [&](double value, Position at) {
    return at.channel == 0 && problem.random.chance(0.02) ? std::nan("") : value;
  });
  EXPECT_TRUE(is_accurate(context(), problem));
}

TEST_P(Winograd, KeepsItsBoundsAtTheEndsOfTheFloatRange) {
  for (const auto& [input_scale, weight_scale] : {std::pair{1e36, 1.}, {1e-25, 1.}, {1e-2, 1e38}, {1e3, 1e-33}}) {
    Problem problem(7);
    update_values(problem.input, [&](double value, Position) { return value * input_scale; });
    update_values(problem.weights, [&](double value, Position) { return value * weight_scale; });
    EXPECT_TRUE(is_accurate(context(), problem)) << input_scale << " times " << weight_scale;
  }
}

// The products cancel, so the largest output is far below each window's sum of magnitudes.
TEST_P(Winograd, BoundsALaplacianOf16BitSamplesByItsLargestOutput) {
  for (const double max_gain : {1., 1.5}) {
    Problem problem(8);
    update_values(problem.input, [](double value, Position) { return std::round(40000 + (300 * value)); });
    double gain = 1;
    update_values(problem.weights, [&](double, Position at) {
      if (at.y + at.x == 0) gain = std::round(4 * problem.random.uniform(1, max_gain)) / 4;
      return gain * (at.y == 1 && at.x == 1 ? -8 : 1);
    });
    // The clamp removes the large outputs at the border, where the padding does not cancel.
    problem.info.activation = Activation::relu();
    EXPECT_TRUE(is_accurate(context(), problem)) << max_gain;
  }
}

TEST_P(Winograd, BoundsASaturatedActivationByItsLargestOutput) {
  Problem problem(9);
  update_values(problem.input, [](double value, Position) { return 100 * value; });
  problem.info.activation = Activation::clamp(-3, 3);
  EXPECT_EQ(get_transformed_fraction(context(), problem), 0);
  EXPECT_TRUE(is_accurate(context(), problem));
}

TEST(WinogradThreads, GiveIdenticalResults) {
  const Context one_thread = get_value(Context::create({.threads = 1}));
  const Context three_threads = get_value(Context::create({.threads = 3}));
  for (const std::size_t seed : sample(30, 3)) {
    const Problem problem = make_random_problem(seed);
    EXPECT_TRUE(identical(run_layer(one_thread, problem, ConvolutionPlan::Auto),
                          run_layer(three_threads, problem, ConvolutionPlan::Auto)))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace tarn::test::winograd

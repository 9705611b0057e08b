#include "tests/convolution/cases.h"

#include <sstream>

#include "tests/convolution/reference.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace tarn::test::convolution {
namespace {

std::vector<Case> make_network_layer_cases() {
  const Padding same = Padding::same_upper();
  const Padding one{{1, 1}, {1, 1}};
  const Activation relu = Activation::relu();
  return {
      {{1, 3, 21, 23}, {32, 3, 3, 3}, {.stride = {2, 2}, .activation = relu}, {}, Placement::PlanarInput},
      {{2, 3, 18, 20}, {24, 3, 7, 7}, {.stride = {2, 2}, .padding = {{3, 3}, {3, 3}}}, {}, Placement::PlanarInput},
      {{1, 3, 19, 19}, {16, 3, 3, 3}, {.stride = {2, 2}, .padding = one, .activation = Activation::relu6()}},
      {{1, 3, 16, 16}, {20, 3, 4, 4}, {.stride = {4, 4}}},
      {{1, 1, 14, 14}, {8, 1, 5, 5}, {.padding = same}},
      {{1, 64, 13, 13}, {16, 64, 1, 1}, {.activation = relu}},
      {{1, 16, 13, 13}, {64, 16, 1, 1}, {.activation = relu}, {}, Placement::Slices},
      {{1, 16, 13, 13}, {64, 16, 3, 3}, {.padding = one, .activation = relu}, {}, Placement::Slices},
      {{1, 32, 28, 28}, {32, 32, 3, 3}, {.padding = one}},
      {.input = {1, 48, 14, 14},
       .weights = {48, 48, 3, 3},
       .info = {.padding = one, .activation = relu},
       .has_residual = true},
      {.input = {1, 96, 7, 7}, .weights = {24, 96, 1, 1}, .has_residual = true},
      {{1, 32, 14, 14}, {64, 32, 3, 3}, {.stride = {2, 2}, .padding = one}},
      {{1, 32, 14, 14}, {64, 32, 1, 1}, {.stride = {2, 2}}},
      {{1, 32, 17, 17}, {40, 32, 1, 7}, {.padding = same, .activation = relu}},
      {{1, 32, 17, 17}, {40, 32, 7, 1}, {.padding = same, .activation = relu}},
      {{1, 48, 8, 8}, {32, 48, 1, 3}, {.padding = same}},
      {{1, 48, 8, 8}, {32, 48, 3, 1}, {.padding = same}},
      {{1, 16, 15, 15}, {32, 16, 5, 5}, {.padding = same}},
      {{1, 256, 7, 7}, {32, 256, 3, 3}, {.padding = one}},
      {{1, 96, 1, 1}, {24, 96, 1, 1}, {.activation = Activation::hard_sigmoid(0.2F, 0.5F)}},
      {{1, 58, 7, 7}, {58, 58, 1, 1}},
      {{1, 32, 9, 9}, {32, 4, 3, 3}, {.padding = one}},
      {{1, 32, 20, 20}, {32, 1, 3, 3}, {.padding = one, .activation = Activation::relu6()}, Kind::Depthwise},
      {{1, 96, 15, 15}, {96, 1, 3, 3}, {.stride = {2, 2}, .padding = one}, Kind::Depthwise},
      {{1, 40, 14, 14}, {40, 1, 5, 5}, {.padding = same, .activation = {ActivationType::HardSwish}}, Kind::Depthwise},
      {{1, 24, 14, 14}, {24, 1, 5, 5}, {.stride = {2, 2}, .padding = same}, Kind::Depthwise},
      {{1, 24, 7, 7}, {24, 1, 7, 7}, {.padding = same}, Kind::Depthwise},
      {{1, 512}, {250, 512}, {}, Kind::FullyConnected},
      {{64, 100}, {40, 100}, {.activation = relu}, Kind::FullyConnected},
      {{2, 3, 17, 16}, {2, 3, 16, 17}, {}, Kind::MatrixProduct},
  };
}

std::vector<Case> make_edge_cases() {
  return {
      {{1, 1, 1, 1}, {1, 1, 1, 1}},
      {{1, 1, 1}, {1, 1, 1}, {}, Kind::Depthwise},
      {{1}, {1, 1}, {}, Kind::FullyConnected},
      {{1, 1}, {1, 1}, {}, Kind::MatrixProduct},
      // Some windows hold nothing but padding.
      {{1, 8, 3, 3}, {8, 8, 1, 1}, {.padding = {{2, 3}, {1, 4}}}},
      {{1, 16, 2, 2}, {16, 16, 3, 3}, {.padding = {{5, 4}, {9, 6}}}},
      // The stride skips the only row or column, so the output has the input's size but reads only padding.
      {{1, 64, 1, 64}, {64, 64, 1, 7}, {.stride = {2, 1}, .padding = {{1, 3}, {0, 3}}}},
      {{1, 64, 64, 1}, {64, 64, 3, 1}, {.stride = {1, 3}, .padding = {{1, 1}, {1, 1}}}},
      {{1, 8, 2, 3}, {8, 1, 3, 3}, {.padding = {{4, 5}, {6, 4}}}, Kind::Depthwise},
      {{1, 4, 1, 1}, {4, 4, 2, 2}, {.padding = {{1, 1}, {1, 1}}, .dilation = {2, 2}}},
      {{2, 5, 9, 8}, {6, 5, 4, 2}, {.stride = {3, 5}, .padding = Padding::same_lower()}},
      {{1, 6, 5, 5}, {7, 6, 5, 5}},
      {{3, 16, 70}, {16, 16, 3}, {.padding = Padding::same_lower()}},
      {{1, 2, 700}, {3, 2, 301}, {.stride = {7}}},
      {{1, 4, 40, 40}, {4, 1, 31, 31}, {}, Kind::Depthwise},
      {{1, 8, 6, 6}, {24, 1, 3, 3}, {}, Kind::Depthwise},
      {.input = {1, 8, 6, 6}, .weights = {8, 1, 3, 3}, .has_residual = true},
      {{1, 5, 16, 17}, {9, 5, 13, 14}, {.padding = Padding::same_upper()}},
      {{1, 2500, 3, 3}, {20, 2500, 1, 1}},
      // K exceeds llvmpipe's limit on the loop iterations of one invocation.
      {{1, 270001}, {3, 270001}, {}, Kind::FullyConnected},
      {{2, 70001}, {70001, 2}, {}, Kind::MatrixProduct},
      {{2, 1, 2, 1, 3, 5}, {3, 1, 2, 5, 4}, {}, Kind::MatrixProduct},
      {{2, 1, 3, 2, 2, 9}, {5, 9}, {}, Kind::FullyConnected},
  };
}

std::int64_t generate_channel_count(RandomGenerator& random, std::int64_t low, std::int64_t high) {
  const std::int64_t count = random.size(low, high);
  const std::int64_t multiple = random.pick({1, 4, 8, 16});
  return (count + multiple - 1) / multiple * multiple;
}

Activation generate_activation(RandomGenerator& random) {
  if (random.chance(0.4)) return {};
  return random.pick<Activation>({Activation::relu(),
                                  Activation::relu6(),
                                  Activation::clamp(-0.75F, 1.5F),
                                  Activation::leaky_relu(0.1F),
                                  Activation::leaky_relu(-1.25F),
                                  Activation::hard_sigmoid(0.2F, 0.5F),
                                  {ActivationType::Sigmoid},
                                  {ActivationType::Tanh},
                                  {ActivationType::HardSwish},
                                  {ActivationType::Silu}});
}

void generate_channels(RandomGenerator& random, Family family, Case& test_case) {
  std::int64_t groups = 1;
  const auto [min_count, max_count] = family == Family::Winograd ? std::pair{40, 130} : std::pair{1, 70};
  std::int64_t inputs = generate_channel_count(random, min_count, max_count);
  std::int64_t outputs = generate_channel_count(random, min_count, max_count);
  if (family == Family::Deep) inputs = generate_channel_count(random, 230, 2600);
  if (family == Family::Grouped) {
    groups = random.integer(2, 6);
    inputs = generate_channel_count(random, 1, 18);
    outputs = generate_channel_count(random, 1, 18);
    if (random.chance(0.3)) inputs = outputs = random.pick({4, 8});
  } else if (family == Family::Depthwise) {
    groups = generate_channel_count(random, 1, 140);
    inputs = 1;
    outputs = random.chance(0.75) ? 1 : random.integer(2, 5);
    test_case.kind = random.chance(0.7) ? Kind::Depthwise : Kind::Convolution;
  }
  test_case.input = {random.pick({1, 1, 1, 2, 3}), groups * inputs};
  test_case.weights = {groups * outputs, inputs};
}

void generate_window(RandomGenerator& random, Family family, Case& test_case) {
  const bool is_arbitrary = family == Family::AnyWindow || (family >= Family::Grouped && random.chance(0.3));
  const bool winograd = family == Family::Winograd;
  const std::int64_t side = winograd ? random.pick({3, 3, 5, 7}) : random.pick({1, 3, 3, 5});
  const std::int64_t stride = winograd ? 1 : random.pick({1, 1, 2});
  const std::int64_t flat_axis = winograd && random.chance(0.5) ? random.integer(0, 1) : -1;
  test_case.info.padding.mode = random.pick({PaddingMode::Explicit, PaddingMode::Explicit, PaddingMode::Explicit,
                                             PaddingMode::SameUpper, PaddingMode::SameLower});
  const bool is_asymmetric = is_arbitrary || random.chance(0.25);
  for (std::int64_t axis = random.chance(0.12) ? 1 : 0; axis < 2; ++axis) {
    const std::int64_t default_size = axis == flat_axis ? 1 : side;
    const std::int64_t taps = is_arbitrary ? random.size(1, 8) : default_size;
    test_case.input.push_back(random.size(winograd ? 4 : 1, family == Family::Deep ? 9 : 30));
    test_case.weights.push_back(taps);
    test_case.info.stride.push_back(is_arbitrary ? random.size(1, 4) : stride);
    test_case.info.dilation.push_back(is_arbitrary ? random.size(1, 3) : 1);
    if (test_case.info.padding.mode != PaddingMode::Explicit) continue;
    test_case.info.padding.begin.push_back(is_asymmetric ? random.size(1, taps + 3) - 1 : taps / 2);
    test_case.info.padding.end.push_back(is_asymmetric ? random.size(1, taps + 3) - 1 : taps / 2);
  }
}

void generate_matrices(RandomGenerator& random, Family family, Case& test_case) {
  const std::int64_t depth = generate_channel_count(random, 1, random.chance(0.2) ? 5000 : 200);
  const std::int64_t columns = generate_channel_count(random, 1, 150);
  test_case.kind = family == Family::FullyConnected ? Kind::FullyConnected : Kind::MatrixProduct;
  for (std::int64_t axes = random.size(1, 5) - 1; axes > 0; --axes) {
    const std::int64_t size = random.integer(1, 3);
    for (Dims* shape : {&test_case.input, &test_case.weights}) {
      if (!shape->empty() || random.chance(0.7)) shape->push_back(random.chance(0.3) ? 1 : size);
    }
  }
  if (test_case.kind == Kind::MatrixProduct || random.chance(0.6)) test_case.input.push_back(random.size(1, 70));
  test_case.input.push_back(depth);
  test_case.weights.push_back(depth);
  test_case.weights.push_back(columns);
  if (test_case.kind == Kind::FullyConnected) test_case.weights = {columns, depth};
}

// Returns 0 if the window is larger than the padded input.
std::size_t count_products(const Case& test_case) {
  const Dims& weights = test_case.weights;
  if (test_case.kind == Kind::FullyConnected) return test_case.input.elements() * static_cast<std::size_t>(weights[0]);
  if (test_case.kind == Kind::MatrixProduct) {
    return reference_product_shape(test_case.input, weights).elements() *
           static_cast<std::size_t>(weights[weights.size() - 2]);
  }
  const std::optional<Dims> shape = reference_convolution_shape(test_case.input, weights, test_case.info);
  return shape ? shape->elements() * (weights.elements() / static_cast<std::size_t>(weights[0])) : 0;
}

}  // namespace

const std::vector<Case>& get_listed_cases() {
  static const std::vector<Case> cases = [] {
    std::vector<Case> all;
    for (const std::vector<Case>& list : {make_network_layer_cases(), make_edge_cases()}) {
      for (Case test_case : list) {
        test_case.seed = all.size();
        all.push_back(test_case);
        test_case.type = DataType::F16;
        test_case.info.half_arithmetic = test_case.kind != Kind::MatrixProduct;
        all.push_back(test_case);
      }
    }
    return all;
  }();
  return cases;
}

std::vector<Case> get_kernel_cases() {
  const Padding same = Padding::same_upper();
  return {
      {{1, 20, 5, 7}, {24, 20, 1, 1}},
      {{1, 8, 7, 7}, {12, 8, 3, 3}, {.stride = {2, 2}, .padding = same}},
      {{1, 3, 9, 9}, {8, 3, 3, 3}, {.stride = {2, 2}}, {}, Placement::PlanarInput},
      {{1, 32, 16, 16}, {64, 32, 3, 3}, {.padding = same}},
      {{1, 20, 7, 9}, {20, 1, 3, 3}, {.padding = same}, Kind::Depthwise},
      {{1, 8, 7, 9}, {8, 1, 2, 4}, {.dilation = {2, 1}}, Kind::Depthwise},
      {{1, 20, 7, 9}, {20, 4, 3, 3}, {.padding = same, .groups = 5}},
      {{2, 24, 9, 11}, {24, 8, 3, 3}, {.stride = {2, 2}, .padding = same, .groups = 3}},
      {{1, 300}, {21, 300}, {}, Kind::FullyConnected},
      {{2, 5, 9}, {9, 6}, {}, Kind::MatrixProduct},
  };
}

Case make_random_case(Family family, std::uint64_t index) {
  const std::size_t max_product_count = family == Family::Winograd ? 12'000'000
                                        : family == Family::Deep   ? 3'000'000
                                                                   : 600'000;
  RandomGenerator random((index * kFamilyCount) + static_cast<std::uint64_t>(family));
  Case test_case;
  do {
    test_case = {.seed = random.bits()};
    if (family >= Family::FullyConnected) {
      generate_matrices(random, family, test_case);
    } else {
      generate_channels(random, family, test_case);
      generate_window(random, family, test_case);
    }
  } while (count_products(test_case) == 0 || count_products(test_case) > max_product_count ||
           test_case.weights.elements() > 200'000);
  test_case.type = random.chance(0.6) ? DataType::F32 : DataType::F16;
  test_case.placement = random.pick({Placement::Dense, Placement::Dense, Placement::Arbitrary, Placement::Arbitrary,
                                     Placement::Slices, Placement::PlanarInput});
  test_case.has_bias = random.chance(0.75);
  test_case.has_residual = test_case.kind == Kind::Convolution && random.chance(0.3);
  test_case.has_nan = random.chance(0.25);
  test_case.info.activation = generate_activation(random);
  test_case.info.plan = random.chance(0.2) ? ConvolutionPlan::Direct : ConvolutionPlan::Auto;
  test_case.info.half_arithmetic = test_case.kind != Kind::MatrixProduct && random.chance(0.4);
  return test_case;
}

std::string describe(const Case& test_case) {
  const ConvolutionInfo& info = test_case.info;
  std::ostringstream text;
  text << "kind " << static_cast<int>(test_case.kind) << ", " << test_case.input << " by " << test_case.weights
       << ", stride " << info.stride << ", dilation " << info.dilation << ", padding " << info.padding.begin << " and "
       << info.padding.end << " in mode " << static_cast<int>(info.padding.mode) << ", activation "
       << static_cast<int>(info.activation.type) << (info.plan == ConvolutionPlan::Direct ? ", Direct" : "")
       << (info.half_arithmetic ? ", half arithmetic" : "") << (test_case.has_bias ? ", bias" : "")
       << (test_case.has_nan ? ", a NaN" : "");
  return text.str();
}

}  // namespace tarn::test::convolution

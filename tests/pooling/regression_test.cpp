// Regression tests for bugs that other libraries have had. Each has a known result or a sweep over similar cases.

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/pooling/harness.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

using Values = std::vector<double>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

TARN_CONTEXT_SUITE(PoolingRegression, every_context_name());

// Checks the reference against the known result, and then the library against the reference.
testing::AssertionResult check_known_result(const Context& context, const Case& test_case,
                                            const Values& expected_values,
                                            const std::vector<std::int32_t>& indices = {}) {
  const PoolingTestData test_data = make_test_data(test_case);
  const auto is_allowed = [](const Allowed& allowed, double value) { return allowed.contains(value); };
  if (!std::ranges::equal(test_data.expected.values, expected_values, is_allowed) ||
      (test_case.indices && test_data.expected.indices != indices)) {
    return testing::AssertionFailure() << "the reference is wrong for " << describe(test_case);
  }
  return run_and_check(context, test_data);
}

// Returns a case with a 1x1x1xW tensor and the 1-D window of `info` along W.
Case make_row_case(const Values& values, PoolingInfo info, DataType type = DataType::F32) {
  for (Dims* list : {&info.size, &info.stride, &info.dilation, &info.output_size}) {
    if (!list->empty()) *list = {1, (*list)[0]};
  }
  for (Dims* list : {&info.padding.begin, &info.padding.end}) {
    if (!list->empty()) *list = {0, (*list)[0]};
  }
  return {.shape = {1, 1, 1, values.size()}, .info = info, .type = type, .values = values};
}

Case make_constant_plane_case(std::int64_t height, std::int64_t width, DataType type, double value) {
  const Dims shape{1, 1, height, width};
  return {shape, PoolingInfo::global(Average), type, {}, {}, false, Values(shape.elements(), value)};
}

TEST_P(PoolingRegression, CeilAddsNoWindowThatStartsInThePadding) {
  const PoolingInfo info{.size = {2}, .stride = {2}, .padding = {{1}, {1}}, .rounding = Rounding::Ceil};
  EXPECT_TRUE(check_known_result(context(), make_row_case({3, 1, 4, 1, 5}, info), {3, 4, 5}));
}

TEST_P(PoolingRegression, ALargeDivisorOfFewBytesRoundsExactly) {
  // The sums are just below half of the divisor, and just above.
  Values values(2 * 256, 200);
  values.back() = 201;
  const PoolingInfo info{.type = Average, .size = {256}, .stride = {256}, .divisor = (2 * 256 * 200) + 1};
  EXPECT_TRUE(check_known_result(context(), make_row_case(values, info, DataType::QU8), {0, 1}));
}

TEST_P(PoolingRegression, CeilOverhangIsNotCounted) {
  PoolingInfo info{.type = Average, .size = {3}, .stride = {2}, .padding = {{1}, {1}}, .rounding = Rounding::Ceil};
  EXPECT_TRUE(check_known_result(context(), make_row_case({2, 4, 6, 8}, info), {2, 6, 4}));
  info.exclude_padding = true;
  EXPECT_TRUE(check_known_result(context(), make_row_case({2, 4, 6, 8}, info), {3, 6, 8}));
}

TEST_P(PoolingRegression, WindowLargerThanTheInputIsRefused) {
  const PoolingInfo info{.size = {1, 3}, .stride = {1, 2}, .dilation = {1, 2}};
  EXPECT_FAILS(InvalidArgument, "global", PoolingLayer::validate({{1, 1, 1, 4}}, {{1, 1, 1, 1}}, info, context()));
}

TEST_P(PoolingRegression, SamePaddingIsNeverNegative) {
  for (const Padding& same : {Padding::same_upper(), Padding::same_lower()}) {
    EXPECT_TRUE(check_known_result(
        context(), make_row_case({1, 2, 3, 4, 5, 6}, {.size = {1}, .stride = {3}, .padding = same}), {1, 4}));
  }
}

TEST_P(PoolingRegression, OneSidedPadding) {
  const PoolingInfo info{.type = Average, .size = {2, 2}, .padding = {.end = {1, 1}}};
  EXPECT_TRUE(
      check_known_result(context(), {.shape = {1, 1, 2, 2}, .info = info, .values = {4, 8, 12, 16}}, {10, 6, 7, 4}));
}

TEST_P(PoolingRegression, LayoutsAgreeUnderCeil) {
  const PoolingInfo info{.type = Average, .size = {2, 2}, .stride = {2, 2}, .rounding = Rounding::Ceil};
  const Case test_case{.shape = {1, 1, 3, 3}, .info = info, .values = {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  EXPECT_TRUE(check_known_result(context(), test_case, {3, 4.5, 7.5, 9}));
}

TEST_P(PoolingRegression, AverageKeepsItsDilation) {
  EXPECT_TRUE(check_known_result(
      context(), make_row_case({1, 2, 4, 8, 16}, {.type = Average, .size = {2}, .dilation = {2}}), {2.5, 5, 10}));
}

TEST_P(PoolingRegression, MaxShowsNanAndStartsFromMinusInfinity) {
  for (const DataType type : {DataType::F32, DataType::F16}) {
    for (const bool indices : {false, true}) {
      Case test_case = make_row_case({kNan, 1, 1, kNan}, {.size = {2}, .stride = {2}}, type);
      test_case.indices = indices;
      EXPECT_TRUE(check_known_result(context(), test_case, {kNan, kNan}, {0, 3}));
      test_case.values = {-kInfinity, -kInfinity, -5, -2};
      EXPECT_TRUE(check_known_result(context(), test_case, {-kInfinity, -2}, {0, 3}));
    }
  }
}

// Channel `c` has its special value at pixel `c`, so it occurs once at every tap of every window.
TEST_P(PoolingRegression, ASpecialValueAffectsOnlyItsWindows) {
  constexpr std::size_t kPixels = 5 * 19;
  const std::array<PoolingInfo, 5> geometries{{{.size = {2, 2}, .stride = {2, 2}},
                                               {.size = {3, 3}, .stride = {2, 2}},
                                               {.size = {3, 3}, .padding = Padding::same_upper()},
                                               {.size = {5, 9}, .padding = Padding::same_upper()},
                                               {}}};
  const std::array specials{kNan, -kNan, decode(DataType::F32, 0x7F800001), kInfinity, -kInfinity, 60000.0};
  check_cases(context(), 2 * 3 * geometries.size() * specials.size(), 3, [&](std::size_t index) {
    Case test_case{.shape = {1, kPixels, 5, 19}, .info = geometries.at(index / 6 % geometries.size()), .seed = index};
    test_case.type = index % 2 == 0 ? DataType::F32 : DataType::F16;
    test_case.info.type = kPoolingTypes.at(index % 3);
    test_case.values = make_input_values(test_case);
    for (std::size_t c = 0; c < kPixels; ++c)
      test_case.values[c * (kPixels + 1)] = specials.at(index / 6 / geometries.size());
    return test_case;
  });
}

TEST_P(PoolingRegression, MaxKeepsSubnormalsOrFlushesThemWhereItMay) {
#ifdef __arm__
  const bool may_flush = true;
#else
  const bool may_flush = !on_cpu();
#endif
  for (const DataType type : {DataType::F32, DataType::F16}) {
    const double subnormal = decode(type, 1);
    PoolingTestData test_data = make_test_data(
        make_row_case({subnormal, 3 * subnormal, -1, 5 * subnormal}, {.size = {2}, .stride = {2}}, type));
    for (Allowed& allowed : test_data.expected.values) allowed.low = may_flush ? 0 : allowed.low;
    EXPECT_TRUE(run_and_check(context(), test_data));
  }
}

TEST_P(PoolingRegression, HalfSumsNeitherOverflowNorStall) {
  EXPECT_TRUE(check_known_result(context(), make_constant_plane_case(48, 48, DataType::F16, 40), {40}));
  EXPECT_TRUE(check_known_result(context(), make_constant_plane_case(96, 96, DataType::F16, 1), {1}));
}

TEST_P(PoolingRegression, IntegerSumsDoNotOverflow) {
  EXPECT_TRUE(check_known_result(context(), make_constant_plane_case(17, 17, DataType::QU8, 255), {255}));
  EXPECT_TRUE(check_known_result(context(), make_constant_plane_case(257, 257, DataType::QS16, 32767), {32767}));
  EXPECT_TRUE(check_known_result(context(), make_constant_plane_case(257, 257, DataType::QS16, -32768), {-32768}));
}

// The values are as far from the zero point as possible, and the windows are not global.
TEST_P(PoolingRegression, IntegerSumsDoNotOverflowInAnyWindow) {
  std::vector<Case> cases;
  for (const PoolingType type : {Average, L2}) {
    for (const std::int64_t side : {2, 3, 11, 12, 16, 17, 181, 182, 257}) {
      const Dims shape{1, side > 100 ? 1 : 9, side + 1, side + 2};
      const PoolingInfo info{.type = type, .size = {side, side}};
      cases.push_back({shape, info, DataType::QS16, {1, -32768}, {}, false, {}, Distribution::Highest});
      if (side > 100) continue;
      cases.push_back({shape, info, DataType::QS16, {1, 32767}, {}, false, {}, Distribution::Lowest});
      cases.push_back({shape, info, DataType::QU8, {}, {}, false, {}, Distribution::Highest});
      cases.push_back({shape, info, DataType::QS8, {1, 127}, {}, false, {}, Distribution::Lowest});
    }
  }
  check_cases(context(), cases, 4);
}

// Thirteen million elements are too many to hold as doubles, and a constant input needs no reference.
template <typename T>
void check_camera_frame(const Context& context, T value, double tolerance) {
  const std::vector<T> frame(std::size_t{3117} * 4159, value);
  const DataType type = *data_type_of<T>();
  for (const Layout layout : kLayouts) {
    const Tensor input(context,
                       {layout == Layout::NCHW ? Dims{1, 1, 3117, 4159} : Dims{1, 3117, 4159, 1}, type, layout});
    require(input.allocate());
    require(input.write(frame));
    for (const PoolingPlan plan : kPlans) {
      const TestTensor output(context, {{1, 1, 1, 1}, type, layout});
      PoolingLayer layer;
      require(layer.configure(input, output.tensor(), {.type = Average, .plan = plan}));
      require(layer.run());
      EXPECT_NEAR(output.read().front(), value, tolerance) << describe(input.info()) << '\n' << layer.describe();
    }
  }
}

// Values around 0 would hide accumulated rounding error.
TEST_P(PoolingRegression, LongSumsNeitherDriftNorOverflow) {
  if (sampling()) {
    EXPECT_TRUE(check_known_result(context(), make_constant_plane_case(311, 415, DataType::F32, 0.1F), {0.1}));
  } else {
    check_camera_frame(context(), 0.1F, 2e-5 * 0.1);
    check_camera_frame(context(), std::uint8_t{255}, 0);
  }
}

TEST_P(PoolingRegression, LongWindowsDoNotDrift) {
  const std::vector<Case> cases{
      {.shape = {1, 1, 40'001}, .info = {.type = Average, .size = {40'000}}},
      {.shape = {1, 2, 40'001, 1}, .info = {.type = L2, .size = {40'000, 1}}},
      {.shape = {1, 1, 20'001, 1, 2}, .info = {.type = Average, .size = {20'000, 1, 1}}},
      {.shape = {1, 1, 251, 251}, .info = {.type = Average, .size = {250, 250}}},
      {.shape = {1, 2, 50'001}, .info = PoolingInfo::adaptive(Average, {2})},
      {.shape = {1, 17, 100, 100}, .info = PoolingInfo::global(Average)},
  };
  check_cases(context(), cases.size(), 1, [&](std::size_t index) {
    Case test_case = cases.at(index);
    test_case.values.assign(test_case.shape.elements(), 0.1F);
    return test_case;
  });
}

std::vector<Case> expand_arithmetics(std::span<const Case> geometries) {
  std::vector<Case> cases;
  for (Case test_case : geometries) {
    for (const DataType type : {DataType::F32, DataType::QU8, DataType::QS16}) {
      for (int variant = 0; variant < 4; ++variant) {
        test_case.type = type;
        test_case.info.type = kPoolingTypes.at(variant % 3);
        test_case.indices = variant == 3;
        cases.push_back(test_case);
      }
    }
  }
  return cases;
}

// The tensors are small, so a kernel whose work or memory grows with the parameter never finishes.
TEST_P(PoolingRegression, HugeParametersWithinTheLimits) {
  const Padding same = Padding::same_lower();
  const std::array<Case, 7> geometries{{
      {{1, 5, 3}, {.size = {1 << 20}, .padding = same}},
      {{1, 5, 3, 4}, {.size = {40'000, 40'000}, .padding = same}},
      {{1, 5, 2, 3, 4}, {.size = {1200, 1200, 1200}, .padding = same, .exclude_padding = true}},
      {{1, 5, 3, 19}, {.size = {3, 1023}, .padding = same, .dilation = {1 << 20, 1 << 20}}},
      {{1, 5, 3, 19}, {.size = {2, 2}, .stride = {1 << 30, 1 << 30}, .rounding = Rounding::Ceil}},
      {{1, 5, 1, 3},
       {.size = {1, 3}, .stride = {1, 1 << 20}, .padding = {{0, 1 << 21}, {0, 1 << 21}}, .dilation = {1, 1 << 20}}},
      // The bin index multiplied by the length exceeds 32 bits.
      {{1, 1, 70'001}, {.output_size = {69'000}}},
  }};
  check_cases(context(), expand_arithmetics(geometries), 4);
}

TEST_P(PoolingRegression, LongDilatedWindows) {
  const std::array<Case, 4> geometries{{
      {{1, 3, 400}, {.size = {31}, .padding = Padding::same_upper(), .dilation = {3}}},
      {{1, 20, 70, 9}, {.size = {13, 2}, .stride = {2, 1}, .padding = {{7, 0}, {20, 1}}, .dilation = {2, 1}}},
      {{1, 2, 9, 300}, {.size = {2, 17}, .stride = {1, 2}, .dilation = {1, 3}, .rounding = Rounding::Ceil}},
      {{1, 17, 50, 60},
       {.size = {7, 9}, .padding = Padding::same_lower(), .dilation = {4, 2}, .exclude_padding = true}},
  }};
  check_cases(context(), expand_arithmetics(geometries), 4);
}

// Pooling the axis that grows first would make a plane of 400 million elements.
TEST_P(PoolingRegression, OneAxisGrowsWhileAnotherShrinks) {
  constexpr std::int64_t kLong = 20'000;
  const std::array<Dims, 2> planes{Dims{1, kLong}, Dims{kLong, 1}};
  for (std::size_t index = 0; index < planes.size(); ++index) {
    const Dims& output_plane = planes.at(1 - index);
    const TensorInfo input{{1, 1, planes.at(index)[0], planes.at(index)[1]}};
    PoolingLayer layer;
    require(layer.configure(Tensor(context(), input), Tensor(context(), {{1, 1, output_plane[0], output_plane[1]}}),
                            PoolingInfo::adaptive(Max, output_plane)));
    EXPECT_LT(layer.workspace_bytes(), 200 * input.bytes()) << layer.describe();
  }
  const std::array<Case, 2> geometries{{
      {{1, 2, 2, 600}, {.output_size = {50, 2}}},
      {{1, 2, 1, 300, 2}, {.size = {30, 300, 9}, .padding = {{29, 0, 8}, {29, 0, 8}}}},
  }};
  check_cases(context(), expand_arithmetics(geometries), 4);
}

TEST_P(PoolingRegression, TiesRoundUpward) {
  const PoolingInfo info{.type = Average, .size = {2}, .stride = {2}};
  EXPECT_TRUE(
      check_known_result(context(), make_row_case({1, 2, 2, 3, -1, -2, -2, -3}, info, DataType::QS8), {2, 3, -1, -2}));
}

// The input increases by 1 after each window length, so the sums have every remainder, including ties.
TEST_P(PoolingRegression, EveryRemainderRoundsExactly) {
  constexpr std::size_t kSizes = 64;
  check_cases(context(), 3 * kSizes, 6, [](std::size_t index) {
    const std::size_t size = (index / 3) + 1;
    const DataType type = kPoolableTypes.at(2 + (index % 3));
    const double highest = type == DataType::QS16 ? 32767 : 255 - (type == DataType::QS8 ? 128 : 0);
    const double lowest = type == DataType::QU8 ? 0 : -highest - 1;
    Case test_case{.shape = {1, 3, 3 * size}, .info = {.type = Average, .size = {size}}, .type = type, .seed = index};
    for (const double first : {lowest, type == DataType::QU8 ? 127 : -1.0, highest - 2}) {
      for (const double step : {0, 1, 2}) test_case.values.insert(test_case.values.end(), size, first + step);
    }
    return test_case;
  });
}

TEST_P(PoolingRegression, PaddingIsTheZeroPoint) {
  Case test_case = make_row_case({130}, {.type = Average, .size = {3}, .padding = {{1}, {1}}}, DataType::QU8);
  test_case.quantization = {.zero_point = 100};
  EXPECT_TRUE(check_known_result(context(), test_case, {110}));
}

TEST_P(PoolingRegression, VectorTail) {
  const Case test_case{.shape = {1, 1, 2, 6},
                       .info = {.size = {2, 2}, .stride = {2, 2}},
                       .type = DataType::QS8,
                       .values = {-128, -7, 5, -3, 9, 127, -100, -8, 4, -2, 8, 0}};
  EXPECT_TRUE(check_known_result(context(), test_case, {-7, 5, 127}));
}

TEST_P(PoolingRegression, EveryWidthAndChannelCount) {
  const std::array<PoolingInfo, 4> geometries{{{.size = {2, 2}, .stride = {2, 2}, .rounding = Rounding::Ceil},
                                               {.size = {3, 3}, .stride = {2, 2}, .padding = {{1, 1}, {1, 1}}},
                                               {.type = Average, .size = {3, 3}, .padding = Padding::same_upper()},
                                               PoolingInfo::global(Average)}};
  std::vector<Case> cases;
  for (const DataType type : kPoolableTypes) {
    for (const PoolingInfo& info : geometries) {
      for (int length = 1; length <= 70; ++length) {
        cases.push_back({{1, 2, 3, length}, info, type});
        cases.push_back({{1, length, 3, 4}, info, type});
      }
    }
  }
  check_cases(context(), cases, 60);
}

TEST_P(PoolingRegression, AdaptiveBinsOverlap) {
  EXPECT_TRUE(check_known_result(context(), make_row_case({1, 2, 4, 8, 16}, PoolingInfo::adaptive(Average, {3})),
                                 {1.5, 14.0 / 3, 12}));
}

TEST_P(PoolingRegression, IndicesCountWithinOnePlane) {
  const Case test_case{
      .shape = {1, 2, 2, 2}, .info = {.size = {2, 2}}, .indices = true, .values = {1, 9, 3, 4, 8, 6, 5, 7}};
  EXPECT_TRUE(check_known_result(context(), test_case, {9, 8}, {1, 0}));
}

TEST_P(PoolingRegression, TheFirstOfEqualElementsWins) {
  Case test_case{.shape = {1, 4, 2, 2}, .info = {.size = {2, 2}}, .indices = true};
  test_case.values = {1, 7, 7, 7, -1, -0.0, 0.0, -2, 5, -kNan, kNan, kInfinity, -1, -2, 0.0, -0.0};
  for (const DataType type : {DataType::F32, DataType::F16}) {
    test_case.type = type;
    EXPECT_TRUE(check_known_result(context(), test_case, {7, 0, kNan, 0}, {1, 1, 1, 2}));
  }
}

TEST_P(PoolingRegression, PaddingNeverWinsAnIndex) {
  Case test_case = make_row_case({-128, -128, -128}, {.size = {3}, .padding = {{2}, {2}}}, DataType::QS8);
  test_case.indices = true;
  EXPECT_TRUE(check_known_result(context(), test_case, Values(5, -128), {0, 0, 0, 1, 2}));
}

TEST_P(PoolingRegression, IndicesIgnoreTheClampAndRequantization) {
  Case test_case = make_row_case({-9, -5, 7, 8}, {.size = {2}, .stride = {2}, .clamp = Clamp::relu6()}, DataType::QS8);
  test_case.indices = true;
  test_case.output_quantization = {.scale = 6};
  EXPECT_TRUE(check_known_result(context(), test_case, {0, 1}, {1, 3}));
}

// Selecting the same kernels guarantees the same speed.
TEST_P(PoolingRegression, AWindowOverTheWholeMapIsGlobalPooling) {
  for (const Layout layout : kLayouts) {
    for (const PoolingType type : kPoolingTypes) {
      const PoolingOperandInfos infos = make_operand_infos({.shape = {1, 16, 80, 128}}, {1, 16, 1, 1}, layout);
      const auto kernels = [&](const PoolingInfo& info) {
        PoolingLayer layer;
        require(layer.configure(Tensor(context(), infos.input), Tensor(context(), infos.output), info));
        return layer.describe();
      };
      EXPECT_EQ(kernels({.type = type, .size = {80, 128}}), kernels(PoolingInfo::global(type)));
      EXPECT_EQ(kernels({.type = type, .size = {80, 128}, .stride = {80, 128}}), kernels(PoolingInfo::global(type)));
    }
  }
}

}  // namespace
}  // namespace tarn::test

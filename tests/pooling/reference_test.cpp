// Checks the reference against values that PyTorch 2.10 computed with the calls shown.

#include <gtest/gtest.h>

#include "tests/pooling/cases.h"
#include "tests/pooling/reference.h"

namespace tarn::test {
namespace {

struct PyTorchResult {
  Dims shape;
  PoolingInfo info;
  std::vector<double> values;
  std::vector<std::int32_t> indices{};
};

std::vector<PyTorchResult> get_pytorch_results() {
  return {
      // max_pool1d(x, 3, 2, 1, dilation=2, ceil_mode=True, return_indices=True)
      {{1, 2, 10},
       {.size = {3}, .stride = {2}, .padding = {{1}, {1}}, .dilation = {2}, .rounding = Rounding::Ceil},
       {-1, -1, 8, 8, 8, -5, -1, -1, -1, -3},
       {1, 1, 7, 7, 7, 1, 5, 5, 5, 9}},
      // max_pool2d(x, 2, 2, 1, ceil_mode=True, return_indices=True)
      {{1, 1, 5, 6},
       {.size = {2, 2}, .stride = {2, 2}, .padding = {{1, 1}, {1, 1}}, .rounding = Rounding::Ceil},
       {-11, 0, -2, -5, 6, 8, 8, -5, 11, 0, 11, 6},
       {0, 2, 4, 5, 6, 7, 9, 11, 18, 25, 21, 29}},
      // max_pool3d(x, (2, 2, 3), (1, 2, 2), return_indices=True)
      {{1, 1, 3, 4, 5},
       {.size = {2, 2, 3}, .stride = {1, 2, 2}},
       {11, 8, 8, 11, 11, 11, 8, 8},
       {21, 7, 30, 18, 21, 44, 30, 32}},
      // avg_pool2d(x, 3, 2, 1, ceil_mode=True)
      {{1, 1, 4, 6},
       {.type = Average, .size = {3, 3}, .stride = {2, 2}, .padding = {{1, 1}, {1, 1}}, .rounding = Rounding::Ceil},
       {0.2222222, 0.8888889, -0.6666667, -1.666667, 1.333333, 1.444444, -1.888889, -3.833333, 1.333333, 0.8333333,
        -1.166667, -2.75}},
      // avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False)
      {{1, 1, 4, 6},
       {.type = Average,
        .size = {3, 3},
        .stride = {2, 2},
        .padding = {{1, 1}, {1, 1}},
        .rounding = Rounding::Ceil,
        .exclude_padding = true},
       {0.5, 1.333333, -1, -5, 2, 1.444444, -1.888889, -7.666667, 4, 1.666667, -2.333333, -11}},
      // avg_pool3d(x, 2, 2, ceil_mode=True, divisor_override=5)
      {{1, 1, 3, 3, 4},
       {.type = Average, .size = {2, 2, 2}, .stride = {2, 2, 2}, .rounding = Rounding::Ceil, .divisor = 5},
       {-9.4, 2.6, 3.4, -3.4, 0, -0.2, 2.8, -1.4}},
      // lp_pool2d(x, 2, (2, 3), 2)
      {{1, 1, 4, 7},
       {.type = L2, .size = {2, 3}, .stride = {2, 2}, .divisor = 1},
       {15.84298, 13.89244, 12.56981, 20.3224, 20.3224, 14.38749}},
      // relu6(avg_pool1d(x, 2, 1))
      {{1, 1, 12}, {.type = Average, .size = {2}, .clamp = Clamp::relu6()}, {0, 0, 0, 0, 0, 0.5, 6, 4.5, 4.5, 6, 0.5}},
      // adaptive_avg_pool2d(x, (3, 4))
      {{1, 1, 2, 7},
       PoolingInfo::adaptive(Average, {3, 4}),
       {-6, -3, -5, 0.5, -0.75, 1, -2.666667, -2.25, 4.5, 5, -0.3333333, -5}},
      // adaptive_max_pool3d(x, (2, 2, 3), return_indices=True)
      {{1, 1, 3, 5, 7},
       PoolingInfo::adaptive(Max, {2, 2, 3}),
       {11, 11, 11, 11, 11, 11, 11, 11, 11, 11, 11, 11},
       {44, 18, 18, 21, 18, 18, 44, 44, 41, 64, 67, 67}},
  };
}

// Returns the `x` of those calls.
std::vector<double> make_pytorch_input(const Dims& shape) {
  std::vector<double> values(shape.elements());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(((7 * i * i) + (3 * i)) % 23) - 11;
  return values;
}

TEST(PoolingReference, AgreesWithPyTorch) {
  for (const auto& [shape, info, values, indices] : get_pytorch_results()) {
    SCOPED_TRACE(describe(Case{shape, info}));
    const Expected expected = reference_pooling({shape}, make_pytorch_input(shape), info, {});
    ASSERT_EQ(expected.values.size(), values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      EXPECT_TRUE(expected.values[i].contains(values[i])) << "value " << i;
      EXPECT_LT(expected.values[i].high - expected.values[i].low, 1e-3) << "value " << i;
    }
    EXPECT_EQ(expected.indices, indices);
  }
}

TEST(PoolingReference, AllowsBothNeighborsOnlyNearAnInexactTie) {
  const auto allowed = [](DataType type, std::int64_t sum, const Quantization& output) {
    const PoolingInfo info{.type = Average, .divisor = 1000};
    const Allowed range = reference_pooling({{1, 1, 1}, type}, {static_cast<double>(sum)}, info, output).values.at(0);
    return std::pair{range.low, range.high};
  };
  EXPECT_EQ(allowed(DataType::QS16, -500, {}), std::pair(0.0, 0.0));
  EXPECT_EQ(allowed(DataType::QS16, -501, {}), std::pair(-1.0, -1.0));
  EXPECT_EQ(allowed(DataType::QS16, 549, {1, 10}), std::pair(10.0, 11.0));
  EXPECT_EQ(allowed(DataType::QS16, 551, {1, 10}), std::pair(11.0, 11.0));
  EXPECT_EQ(allowed(DataType::QU8, 126, {0.25}), std::pair(0.0, 1.0));
  EXPECT_EQ(allowed(DataType::QU8, 128, {0.25}), std::pair(1.0, 1.0));
  EXPECT_EQ(allowed(DataType::QU8, 255, {0.0001}), std::pair(255.0, 255.0));
}

}  // namespace
}  // namespace tarn::test

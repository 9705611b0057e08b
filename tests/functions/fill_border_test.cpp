#include "tarn/fill_border.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/functions/reference.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(FillBorderTest, backend_context_names());

std::vector<double> fill_border(const Context& context, const TensorInfo& info, const std::vector<double>& values,
                                const FillBorderInfo& fill, Guard guard = Guard::Back) {
  TestTensor tensor(context, info, guard);
  tensor.write(values);
  FillBorder function;
  require(function.configure(tensor.tensor(), fill));
  require(function.run());
  EXPECT_TRUE(tensor.unchanged_outside(Region::WithBorder));
  return tensor.read(Region::WithBorder);
}

void check_both_modes(const Context& context, const TensorInfo& info, RandomGenerator& random) {
  SCOPED_TRACE(describe(info));
  const std::vector<double> values = random_values(random, info.type, info.shape.elements());
  const double constant = random_values(random, info.type, 1)[0];
  for (const BorderMode mode : {BorderMode::Constant, BorderMode::Replicate}) {
    const Guard guard = random.pick({Guard::Front, Guard::Back});
    ASSERT_TRUE(identical(fill_border(context, info, values, {mode, constant}, guard),
                          reference_fill_border(info, values, mode, constant)));
  }
}

TEST_P(FillBorderTest, FillsCorners) {
  const TensorInfo info{.shape = {1, 1, 2, 2}, .border = {.begin = {1, 0}, .end = {0, 1}}};
  EXPECT_TRUE(identical(fill_border(context(), info, {1, 2, 3, 4}, {.value = 9}), {9, 9, 9, 1, 2, 9, 3, 4, 9}));
  EXPECT_TRUE(
      identical(fill_border(context(), info, {1, 2, 3, 4}, {BorderMode::Replicate}), {1, 2, 2, 1, 2, 2, 3, 4, 4}));
}

TEST_P(FillBorderTest, QuantizesTheConstant) {
  constexpr double kInfiniteValue = std::numeric_limits<double>::infinity();
  const auto fill_element = [&](DataType type, double value) {
    const TensorInfo info{.shape = {1, 1, 1}, .type = type, .quantization = {0.5F, 100}, .border = {.begin = {1}}};
    return fill_border(context(), info, {0}, {.value = value})[0];
  };
  EXPECT_EQ(fill_element(DataType::QU8, 0), 100);
  EXPECT_EQ(fill_element(DataType::QU8, -1.25), 98);
  EXPECT_EQ(fill_element(DataType::QS8, 1000), 127);
  EXPECT_EQ(fill_element(DataType::QS16, -kInfiniteValue), -32768);
  EXPECT_EQ(fill_element(DataType::F16, -kInfiniteValue), -kInfiniteValue);
  EXPECT_EQ(fill_element(DataType::S64, 0x1p40), 0x1p40);
  EXPECT_EQ(fill_element(DataType::F64, 0.1), 0.1);
  EXPECT_EQ(fill_element(DataType::Bool, 7), 1);
  EXPECT_TRUE(std::isnan(fill_element(DataType::F64, std::nan(""))));
  EXPECT_TRUE(std::isnan(fill_element(DataType::F32, std::nan(""))));
}

TEST_P(FillBorderTest, FillsRandomBorders) {
  for (const std::size_t seed : sample(400, 40)) {
    RandomGenerator random(seed);
    TensorInfo info{.type = kAllTypes[seed % kAllTypes.size()], .layout = random.pick({Layout::NCHW, Layout::NHWC})};
    const std::int64_t rank = random.integer(2, 6);
    for (std::int64_t axis = 0; axis < rank; ++axis) info.shape.push_back(random.size(1, 2 + (256 >> rank)));
    // The strides are chosen for the shape including the border, which is then removed from the shape.
    Border border;
    const std::size_t first_spatial = info.layout == Layout::NCHW ? 2 : 1;
    const Dims shape = info.shape;
    for (std::size_t i = 0; i + 2 < shape.size(); ++i) {
      border.begin.push_back(random.size(1, 2 + (256 >> rank)) - 1);
      border.end.push_back(random.integer(0, 2));
      info.shape[first_spatial + i] += border.begin[i] + border.end[i];
    }
    info = get_value(random_placement(random, info).view(Dims::filled(shape.size(), 0), info.shape));
    info.shape = shape;
    info.border = border;
    ASSERT_NO_FATAL_FAILURE(check_both_modes(context(), info, random));
  }
}

TEST_P(FillBorderTest, FillsBordersOnSeveralThreads) {
  RandomGenerator random(1);
  const Border border{.begin = {1, 3}, .end = {2, 70}};
  check_both_modes(context(), {.shape = {2, 61, 41, 5}, .type = DataType::QU8, .border = border}, random);
  check_both_modes(context(), {.shape = {2, 61, 5, 13}, .layout = Layout::NHWC, .border = border}, random);
}

TEST(FillBorderValidation, RejectsInvalidArguments) {
  const TensorInfo info{.shape = {1, 1, 4}, .type = DataType::QS8, .border = {.end = {1}}};
  EXPECT_OK(FillBorder::validate(info, {}));
  EXPECT_FAILS(InvalidArgument, "NaN", FillBorder::validate(info, {.value = std::nan("")}));
  EXPECT_FAILS(InvalidArgument, "border.end", FillBorder::validate({.shape = {1, 1, 4}, .border = {.end = {-1}}}, {}));
}

}  // namespace
}  // namespace tarn::test

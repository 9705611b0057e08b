// Dims, Half and TensorInfo: the values that need no context.

#include <cmath>
#include <set>

#include "tarn/half.h"
#include "tests/support/allocations.h"
#include "tests/support/random.h"
#include "tests/support/status.h"
#include "tests/support/values.h"

namespace tarn::test {
namespace {

TEST(Dims, CountsItsElementsWithoutOverflow) {
  EXPECT_EQ(Dims(2, 3, 4).elements(), 24U);
  EXPECT_EQ(Dims().elements(), 1U);
  EXPECT_EQ(Dims(2, 0).elements(), 0U);
  EXPECT_EQ(Dims(-2, -3).elements(), 0U);
  EXPECT_EQ(Dims(1 << 30, 1 << 30, 17).elements(), 0U);
}

TEST(Dims, ASeventhValueSetsOverflowed) {
  const Dims seven{1, 2, 3, 4, 5, 6, 7};
  EXPECT_TRUE(seven.overflowed());
  EXPECT_NE(seven, Dims(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(seven.elements(), 0U);
  EXPECT_TRUE(Dims::filled(SIZE_MAX, 1).overflowed());
  EXPECT_EQ(to_string(seven), "1x2x3x4x5x6x...");
  EXPECT_EQ(to_string(Dims()), "()");
}

constexpr std::uint16_t kHalfInfinity = 0x7C00;

float decode_half(int bits) {
  const int exponent = bits >> 10;
  const auto fraction = static_cast<float>(bits & 0x3FF);
  return exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
}

// The last step is the one from 65504 to infinity.
TEST(Half, HoldsEachValueAndRoundsToNearestEven) {
  for (std::uint16_t bits = 0; bits < kHalfInfinity; ++bits) {
    const float value = decode_half(bits);
    const float tie = (value + decode_half(bits + 1)) / 2;
    ASSERT_EQ(float{Half::from_bits(bits)}, value);
    const std::array<int, 5> rounded{Half(value).bits(), Half(-value).bits(), Half(std::nextafter(tie, 0.0F)).bits(),
                                     Half(tie).bits(), Half(std::nextafter(tie, INFINITY)).bits()};
    ASSERT_EQ(rounded, (std::array<int, 5>{bits, bits | 0x8000, bits, bits + (bits % 2), bits + 1}));
  }
}

TEST(Half, KeepsInfinityAndNan) {
  EXPECT_EQ(Half(1e30F).bits(), kHalfInfinity);
  EXPECT_EQ(float{Half(-INFINITY)}, -INFINITY);
  EXPECT_TRUE(std::isnan(float{Half(NAN)}));
  EXPECT_TRUE(std::isnan(float{Half::from_bits(kHalfInfinity + 1)}));
}

TEST(TensorInfo, BytesCountTheOffsetStridesAndBorder) {
  EXPECT_EQ((TensorInfo{{2, 3, 4}, DataType::F16}.bytes()), 48U);
  EXPECT_EQ((TensorInfo{.shape = {2, 3}, .strides = {10, 2}, .offset = 5}.bytes()), 80U);
  EXPECT_EQ((TensorInfo{.shape = {1, 2, 3, 4}, .border = {{1, 0}, {0, 2}}}.bytes()), 4U * 2 * 4 * 6);
  EXPECT_EQ((TensorInfo{.shape = {1, 2, 3, 4}, .layout = Layout::NHWC, .border = {.end = {1, 2}}}.bytes()),
            4U * 3 * 5 * 4);
  EXPECT_EQ((TensorInfo{{2, 0}}.bytes()), 0U);
}

TEST(TensorInfo, BytesNeedsNoAllocation) {
  const FailingAllocation failing(0);
  EXPECT_EQ((TensorInfo{.shape = {1, 2, 3}, .strides = {10, 5, 1}, .border = {{1}, {1}}}.bytes()), 40U);
}

TEST(TensorInfo, FixedPointIsAPowerOfTwo) {
  EXPECT_TRUE(Quantization::fixed_point(12) == Quantization({1.0F / 4096, 0}));
}

TEST(TensorInfo, RejectsInvalidDescriptors) {
  const auto validate = [](const TensorInfo& info) { return info.validate(); };
  EXPECT_FAILS(InvalidArgument, "positive", validate({{2, -1}}));
  EXPECT_FAILS(InvalidArgument, "unknown type", validate({{2}, static_cast<DataType>(9)}));
  EXPECT_FAILS(InvalidArgument, "unknown layout", validate({{2}, DataType::F32, static_cast<Layout>(2)}));
  EXPECT_FAILS(InvalidArgument, "scale", validate({{2}, DataType::QS16, Layout::NCHW, {1e-40F}}));
  EXPECT_FAILS(InvalidArgument, "zero point -129", validate({{2}, DataType::QS8, Layout::NCHW, {1, -129}}));
  EXPECT_FAILS(InvalidArgument, "offset -1", validate({.shape = {2}, .offset = -1}));
  EXPECT_FAILS(InvalidArgument, "strides 3x0", validate({.shape = {2, 3}, .strides = {3, 0}}));
  EXPECT_FAILS(InvalidArgument, "for each axis", validate({.shape = {2, 3}, .strides = {1}}));
  EXPECT_FAILS(InvalidArgument, "overlap", validate({.shape = {2, 3}, .strides = {2, 1}}));
  EXPECT_FAILS(InvalidArgument, "overlap", validate({.shape = {1, 2, 3}, .strides = {6, 3, 1}, .border = {{1}}}));
  EXPECT_FAILS(InvalidArgument, "border.end is -1", validate({.shape = {1, 2, 3}, .border = {.end = {-1}}}));
  EXPECT_FAILS(InvalidArgument, "border.begin", validate({.shape = {1, 2, 3}, .border = {{1, 1}}}));
  EXPECT_FAILS(Unsupported, "too large", validate({{(1 << 30) + 1}, DataType::QU8}));
  EXPECT_FAILS(Unsupported, "too large", validate({Dims::filled(6, 1 << 30)}));
  EXPECT_FAILS(Unsupported, "too large", validate({.shape = {2}, .offset = INT64_MAX}));
}

TEST(TensorInfo, AcceptedStridesNeverOverlapElements) {
  RandomGenerator random(3);
  int accepted = 0;
  for (int remaining = sampling() ? 200 : 5000; remaining > 0; --remaining) {
    TensorInfo info{{random.integer(1, 3), random.integer(1, 3), random.integer(1, 3)}};
    info.strides = {random.size(1, 20), random.size(1, 20), random.size(1, 20)};
    if (!info.validate().ok()) continue;
    ++accepted;
    const std::vector<std::size_t> offsets = get_element_offsets(info);
    ASSERT_EQ(std::set(offsets.begin(), offsets.end()).size(), offsets.size()) << describe(info);
    ASSERT_EQ(info.bytes(), 4 * (offsets.back() + 1)) << describe(info);
  }
  EXPECT_GT(accepted, 50);
}

TEST(TensorInfo, AViewMayExtendIntoTheBorderButNoFurther) {
  const TensorInfo info{.shape = {1, 2, 3}, .offset = 10, .border = {{1}, {2}}};
  EXPECT_EQ(get_element_offsets(get_value(info.view({0, 1, 1}, {1, 1, 2}))), (std::vector<std::size_t>{18, 19}));
  EXPECT_EQ(get_element_offsets(get_value(info.view({0, 0, -1}, {1, 2, 6}))),
            get_element_offsets(info, Region::WithBorder));
  for (const auto& [origin, size] : {std::pair<Dims, Dims>{{0, 0, -2}, {1, 1, 1}},
                                     {{0, 0, 0}, {1, 1, 6}},
                                     {{0, 2, 0}, {1, 1, 1}},
                                     {{0, 0, 0}, {1, 0, 1}},
                                     {{0, 0}, {1, 1}},
                                     {{0, 0, INT64_MAX}, {1, 1, INT64_MAX}},
                                     {{0, 0, INT64_MIN}, {1, 1, 1}}}) {
    EXPECT_FAILS(InvalidArgument, "does not lie in", info.view(origin, size)) << size << " at " << origin;
  }
}

}  // namespace
}  // namespace tarn::test

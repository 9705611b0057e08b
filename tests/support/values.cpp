#include "tests/support/values.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <sstream>

#include "tarn/half.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

constexpr int kDoubleFraction = 52;

struct FloatFormat {
  int fraction_bits;
  std::uint32_t exponent;
  std::uint32_t sign;
};

constexpr FloatFormat kF32{23, 0x7F800000, 0x80000000};
constexpr FloatFormat kF16{10, 0x7C00, 0x8000};

// A cast would make a signalling NaN quiet.
std::uint32_t narrow_nan(const FloatFormat& format, double nan) {
  const std::uint64_t payload = std::bit_cast<std::uint64_t>(nan) << 12 >> (64 - format.fraction_bits);
  return (std::signbit(nan) ? format.sign : 0) | format.exponent | std::max(static_cast<std::uint32_t>(payload), 1U);
}

bool is_nan(const FloatFormat& format, std::uint32_t bits) { return (bits & (format.sign - 1)) > format.exponent; }

double widen_nan(const FloatFormat& format, std::uint32_t bits) {
  const std::uint64_t top = (bits & format.sign) != 0 ? 0xFFF : 0x7FF;
  return std::bit_cast<double>((top << kDoubleFraction) | (std::uint64_t{bits} << (64 - format.fraction_bits) >> 12));
}

std::size_t get_first_spatial_axis(const TensorInfo& info) { return info.layout == Layout::NCHW ? 2 : 1; }

}  // namespace

std::uint64_t encode(DataType type, double value) {
  if (type == DataType::F64) return std::bit_cast<std::uint64_t>(value);
  // INT64_MAX decodes to 2^63.
  if (type == DataType::S64) return value < 0x1p63 ? static_cast<std::int64_t>(value) : INT64_MAX;
  if (!is_float(type)) return static_cast<std::uint32_t>(static_cast<std::int32_t>(value));
  if (std::isnan(value)) return narrow_nan(type == DataType::F32 ? kF32 : kF16, value);
  const auto single = static_cast<float>(value);
  return type == DataType::F32 ? std::bit_cast<std::uint32_t>(single) : Half(single).bits();
}

double decode(DataType type, std::uint64_t bits) {
  const auto word = static_cast<std::uint32_t>(bits);
  switch (type) {
    case DataType::F64:
      return std::bit_cast<double>(bits);
    case DataType::S64:
      return static_cast<double>(static_cast<std::int64_t>(bits));
    case DataType::F32:
      return is_nan(kF32, word) ? widen_nan(kF32, word) : std::bit_cast<float>(word);
    case DataType::F16:
      return is_nan(kF16, word) ? widen_nan(kF16, word) : double{Half::from_bits(static_cast<std::uint16_t>(bits))};
    case DataType::QU8:
    case DataType::Bool:
      return static_cast<std::uint8_t>(bits);
    case DataType::QS8:
      return static_cast<std::int8_t>(bits);
    case DataType::QS16:
      return static_cast<std::int16_t>(bits);
    default:
      break;
  }
  return static_cast<std::int32_t>(bits);
}

testing::AssertionResult identical(const std::vector<double>& actual, const std::vector<double>& expected) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::bit_cast<std::uint64_t>(actual[i]) != std::bit_cast<std::uint64_t>(expected[i])) {
      return testing::AssertionFailure() << "value " << i << " is " << actual[i] << ", not " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

Dims get_region_shape(const TensorInfo& info, Region region) {
  Dims shape = info.shape;
  if (region == Region::Inner) return shape;
  for (const Dims& side : {info.border.begin, info.border.end}) {
    for (std::size_t i = 0; i < side.size(); ++i) shape[get_first_spatial_axis(info) + i] += side[i];
  }
  return shape;
}

std::vector<std::size_t> get_element_offsets(const TensorInfo& info, Region region) {
  Dims strides = info.strides;
  if (strides.empty()) {
    const Dims padded_shape = get_region_shape(info, Region::WithBorder);
    strides = Dims::filled(padded_shape.size(), 1);
    for (std::size_t axis = padded_shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * padded_shape[axis];
  }
  std::int64_t first = info.offset;
  for (std::size_t i = 0; region == Region::Inner && i < info.border.begin.size(); ++i) {
    first += info.border.begin[i] * strides[get_first_spatial_axis(info) + i];
  }

  // Each axis, from the last, repeats the block of the axes after it.
  const Dims shape = get_region_shape(info, region);
  std::vector<std::size_t> offsets(shape.elements(), static_cast<std::size_t>(first));
  std::size_t block = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::size_t end = block * static_cast<std::size_t>(shape[axis]);
    for (std::size_t i = block; i < end; ++i) offsets[i] = offsets[i - block] + static_cast<std::size_t>(strides[axis]);
    block = end;
  }
  return offsets;
}

std::string describe(const TensorInfo& info) {
  std::ostringstream text;
  text.precision(9);
  text << info.shape << ' ' << to_string(info.type) << ' ' << to_string(info.layout);
  if (is_quantized(info.type)) {
    text << ", scale " << info.quantization.scale << ", zero point " << info.quantization.zero_point;
  }
  if (!info.strides.empty()) text << ", strides " << info.strides;
  if (info.offset != 0) text << ", offset " << info.offset;
  if (info.border != Border{}) text << ", border " << info.border.begin << " and " << info.border.end;
  return text.str();
}

}  // namespace tarn::test

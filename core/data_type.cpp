#include "core/data_type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "tarn/half.h"

namespace tarn {
namespace {

struct TypeTraits {
  std::string_view name;
  std::size_t size;
  IntegerRange range;
};

TypeTraits get_traits(DataType type) {
  static constexpr std::array<TypeTraits, 9> kTypes{{{"F32", 4, {}},
                                                     {"F16", 2, {}},
                                                     {"QU8", 1, {0, UINT8_MAX}},
                                                     {"QS8", 1, {INT8_MIN, INT8_MAX}},
                                                     {"QS16", 2, {INT16_MIN, INT16_MAX}},
                                                     {"S32", 4, {INT32_MIN, INT32_MAX}},
                                                     {"S64", 8, {}},
                                                     {"F64", 8, {}},
                                                     {"Bool", 1, {0, 1}}}};
  const auto index = static_cast<std::size_t>(type);
  return index < kTypes.size() ? kTypes[index] : TypeTraits{"unknown", 0, {}};
}

// Adding 0.5 first would be inexact above 2^52.
std::int64_t round_to_int64(double value) {
  if (std::isnan(value)) return 0;
  if (std::abs(value) >= 0x1p63) return value > 0 ? INT64_MAX : INT64_MIN;
  const double floor = std::floor(value);
  return static_cast<std::int64_t>(floor) + (value - floor >= 0.5 ? 1 : 0);
}

}  // namespace

Quantization Quantization::fixed_point(int fraction_bits) {
  return {.scale = std::exp2(-static_cast<float>(fraction_bits))};
}

std::size_t element_size(DataType type) { return get_traits(type).size; }

bool is_quantized(DataType type) { return type == DataType::QU8 || type == DataType::QS8 || type == DataType::QS16; }

std::string_view to_string(DataType type) { return get_traits(type).name; }

IntegerRange get_integer_range(DataType type) { return get_traits(type).range; }

std::int32_t quantize_value(const TensorInfo& info, double value) {
  const Quantization quantization = is_quantized(info.type) ? info.quantization : Quantization{};
  if (std::isnan(value)) return quantization.zero_point;
  const IntegerRange range = get_integer_range(info.type);
  const double quantized = std::floor((value / quantization.scale) + 0.5) + quantization.zero_point;
  return static_cast<std::int32_t>(std::clamp<double>(quantized, range.lowest, range.highest));
}

std::uint64_t encode_element(const TensorInfo& info, double value) {
  if (info.type == DataType::F32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (info.type == DataType::F16) return Half(static_cast<float>(value)).bits();
  if (info.type == DataType::F64) return std::bit_cast<std::uint64_t>(value);
  const std::int64_t integer = info.type == DataType::S64 ? round_to_int64(value) : quantize_value(info, value);
  return static_cast<std::uint64_t>(integer) & (UINT64_MAX >> (64 - (8 * element_size(info.type))));
}

}  // namespace tarn

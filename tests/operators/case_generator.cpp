#include "tests/operators/case_generator.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "tests/functions/activation_reference.h"
#include "tests/support/values.h"

namespace tarn::test {

CaseGenerator::CaseGenerator(std::span<const std::byte> fuzzer_input) : is_fuzzing_(true), input_(fuzzer_input) {
  corruption_rate_ = std::array<std::size_t, 4>{0, 3, 8, 24}.at(draw_index(4));
  random_ = RandomGenerator(draw_index(1 << 16));
}

std::size_t CaseGenerator::draw_index(std::size_t count) {
  if (!is_fuzzing_) return static_cast<std::size_t>(random_.bits() % count);
  std::size_t value = 0;
  for (std::size_t range = 1; range < count && !input_.empty(); range <<= 8) {
    value += range * static_cast<std::size_t>(input_.front());
    input_ = input_.subspan(1);
  }
  return value % count;
}

bool CaseGenerator::should_corrupt() { return 255 - draw_index(256) < corruption_rate_; }

// Returns a value within 1 of a power of two, of either sign.
std::int64_t CaseGenerator::draw_extreme() {
  constexpr std::array kExponents{0, 1, 3, 5, 7, 8, 10, 12, 15, 16, 20, 24, 28, 29, 30, 30, 31, 32, 40, 62, 63};
  const std::uint64_t power = std::uint64_t{1} << kExponents.at(draw_index(kExponents.size()));
  const std::uint64_t value = power + draw_index(3) - 1;
  return static_cast<std::int64_t>(draw_one_in(6) ? -value : value);
}

std::int64_t CaseGenerator::draw_integer(std::int64_t low, std::int64_t high) {
  if (should_corrupt()) return draw_extreme();
  return low + static_cast<std::int64_t>(draw_index(static_cast<std::size_t>(std::max(high, low) - low) + 1));
}

std::int64_t CaseGenerator::draw_size(std::int64_t high) {
  return should_corrupt() ? draw_extreme() : RandomGenerator(draw_index(256)).size(1, high);
}

float CaseGenerator::draw_float(float low, float high) {
  if (!should_corrupt()) return low + ((high - low) * static_cast<float>(draw_index(129)) / 128);
  constexpr std::array<float, 10> kExtremes{0,    FLT_TRUE_MIN, FLT_MIN, 1e-20F,   1e-6F,
                                            7e4F, 1e20F,        FLT_MAX, INFINITY, NAN};
  const float value = kExtremes.at(draw_index(kExtremes.size()));
  return draw_one_in(3) ? -value : value;
}

Dims CaseGenerator::draw_list(std::size_t count, std::int64_t low, std::int64_t high) {
  if (should_corrupt() && draw_one_in(4)) count = draw_index(8);
  Dims values;
  for (std::size_t i = 0; i < count; ++i) values.push_back(draw_integer(low, high));
  return values;
}

Dims CaseGenerator::draw_optional_list(std::size_t count, std::int64_t low, std::int64_t high) {
  return draw_one_in(3) ? Dims{} : draw_list(count, low, high);
}

Activation CaseGenerator::draw_activation() {
  if (draw_one_in(3)) return {};
  const ActivationType type = draw_enum(get_activation_references().back().activation.type);
  return {type, {draw_float(-1, 0), draw_float(0, 1)}, draw_float(-2, 2), draw_float(-1, 1)};
}

Padding CaseGenerator::draw_padding(std::size_t axis_count, std::int64_t high) {
  if (draw_one_in(3)) return {.mode = draw_enum(PaddingMode::SameLower)};
  return {draw_optional_list(axis_count, 0, high), draw_optional_list(axis_count, 0, high)};
}

Quantization CaseGenerator::draw_quantization() { return {draw_float(1.0F / 64, 1), draw_int(0, 127)}; }

TensorInfo CaseGenerator::draw_tensor(std::int64_t min_rank, std::int64_t max_rank, DataType type) {
  TensorInfo info{.type = type, .layout = draw_enum(Layout::NHWC), .quantization = draw_quantization()};
  const auto rank = static_cast<std::size_t>(draw_integer(min_rank, max_rank)) % 8;
  const std::size_t long_axis = draw_index(6) % std::max<std::size_t>(rank, 1);
  const std::int64_t max_size = rank > 4 ? 4 : 12;
  for (std::size_t axis = 0; axis < rank; ++axis) info.shape.push_back(draw_size(axis == long_axis ? 150 : max_size));
  return info;
}

// Gives one axis an extreme stride, which enlarges the strides of all outer axes too.
void CaseGenerator::insert_wide_gap(TensorInfo& info) {
  const Dims shape = get_region_shape(info, Region::WithBorder);
  const std::size_t wide_axis = draw_index(shape.size());
  info.strides = shape;
  std::uint64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= static_cast<std::uint64_t>(shape[axis])) {
    if (axis == wide_axis) stride = std::max(stride, static_cast<std::uint64_t>(draw_extreme()));
    info.strides[axis] = static_cast<std::int64_t>(stride);
  }
}

void CaseGenerator::corrupt_field(TensorInfo& info) {
  const std::size_t rank = info.shape.size();
  const std::size_t spatial_axis_count = rank > 2 ? rank - 2 : 0;
  switch (draw_index(6)) {
    case 0:
      info.strides = draw_list(rank, 1, 200);
      break;
    case 1:
      info.border = {draw_list(spatial_axis_count, 0, 3), Dims::filled(spatial_axis_count, draw_extreme())};
      break;
    case 2:
      info.type = draw_type();
      break;
    case 3:
      info.layout = draw_enum(Layout::NHWC);
      break;
    case 4:
      info.quantization = draw_quantization();
      break;
    default:
      info.shape = draw_list(draw_one_in(2) ? rank : draw_index(8), 1, 3);
  }
}

TensorInfo CaseGenerator::draw_placement(TensorInfo info) {
  const bool is_usable = info.validate().ok() && info.bytes() < std::size_t{1} << 30;
  const bool is_dense = info.strides.empty() && info.border == Border{};
  if (is_usable && is_dense && draw_one_in(3)) info = random_placement(random_, info);
  if (is_usable && is_fuzzing_ && !info.shape.empty() && (should_corrupt() || draw_one_in(16))) insert_wide_gap(info);
  if (should_corrupt()) info.offset = draw_extreme();
  if (should_corrupt()) corrupt_field(info);
  return info;
}

}  // namespace tarn::test

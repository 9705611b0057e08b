#include "core/tensor_validation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/data_type.h"
#include "core/error.h"
#include "core/tensor_layout.h"

namespace tarn {
namespace {

void check_border(const Dims& widths, std::string_view side, std::size_t axes, std::string_view operand_name) {
  const auto is_in_range = [](std::int64_t count) { return count >= 0 && count <= kMaxAxis; };
  if (!widths.empty() && (widths.size() != axes || !std::ranges::all_of(widths, is_in_range))) {
    throw_invalid_argument("{}'s border.{} is {}, but it needs a value from 0 to {} for each of the {} spatial axes",
                           operand_name, side, to_string(widths), kMaxAxis, axes);
  }
}

void check_shape(const TensorInfo& info, std::string_view operand_name) {
  if (info.shape.overflowed()) throw_invalid_argument("{} has more than {} axes", operand_name, Dims::kCapacity);
  for (const std::int64_t size : info.shape) {
    if (size < 1)
      throw_invalid_argument("{} is {}, but every size must be positive", operand_name, to_string(info.shape));
    if (size > kMaxAxis) {
      throw TensorSizeError(tarn::format("{} is {}, which is too large: the limit for an axis is {}", operand_name,
                                         to_string(info.shape), kMaxAxis));
    }
  }
  check_border(info.border.begin, "begin", spatial_rank(info), operand_name);
  check_border(info.border.end, "end", spatial_rank(info), operand_name);
}

void check_quantization(const TensorInfo& info, std::string_view operand_name) {
  const auto [scale, zero_point] = info.quantization;
  if (!std::isnormal(scale) || scale < 0)
    throw_invalid_argument("{} has scale {}, but it must be positive, finite and normal", operand_name, scale);
  const IntegerRange range = get_integer_range(info.type);
  if (zero_point < range.lowest || zero_point > range.highest) {
    throw_invalid_argument("{} has zero point {}, but {} holds {} to {}", operand_name, zero_point,
                           to_string(info.type), range.lowest, range.highest);
  }
}

// The count is a double, which cannot overflow and is exact up to kMaxBytes.
double count_spanned_elements(const TensorInfo& padded) {
  double span = 1;
  for (std::size_t axis = 0; axis < padded.shape.size(); ++axis) {
    const double stride = padded.strides.empty() ? span : static_cast<double>(padded.strides[axis]);
    span += static_cast<double>(padded.shape[axis] - 1) * stride;
  }
  return span + static_cast<double>(padded.offset);
}

bool has_distinct_elements(const TensorInfo& padded) {
  std::array<std::pair<std::int64_t, std::int64_t>, Dims::kCapacity> axes{};
  for (std::size_t axis = 0; axis < padded.strides.size(); ++axis) {
    axes.at(axis) = {padded.strides[axis], padded.shape[axis]};
  }
  std::ranges::sort(axes);
  std::int64_t covered = 1;
  for (const auto& [stride, size] : axes) {
    if (size <= 1) continue;
    if (stride < covered) return false;
    covered += (size - 1) * stride;
  }
  return true;
}

void check_memory_layout(const TensorInfo& info, std::string_view operand_name) {
  if (info.offset < 0) throw_invalid_argument("{} has offset {}, but it cannot be negative", operand_name, info.offset);
  const auto is_in_range = [](std::int64_t stride) { return stride >= 1 && stride <= kMaxBytes; };
  if (!info.strides.empty() && (info.strides.size() != info.shape.size() || info.strides.overflowed() ||
                                !std::ranges::all_of(info.strides, is_in_range))) {
    throw_invalid_argument("{} has strides {}, but a {} tensor needs one from 1 to {} for each axis", operand_name,
                           to_string(info.strides), to_string(info.shape), kMaxBytes);
  }
  const TensorInfo padded = including_border(info);
  const double bytes = count_spanned_elements(padded) * static_cast<double>(element_size(info.type));
  if (bytes > static_cast<double>(kMaxBytes)) {
    throw TensorSizeError(tarn::format("{} is {}, which is too large: it spans {:.0f} bytes, and the limit is {}",
                                       operand_name, to_string(info.shape), bytes, kMaxBytes));
  }
  if (!has_distinct_elements(padded)) {
    throw_invalid_argument("{} has strides {}, which make the elements of a {} tensor overlap", operand_name,
                           to_string(info.strides), to_string(padded.shape));
  }
}

}  // namespace

// This allocates only to throw, so that a lack of memory cannot make TensorInfo::bytes() return 0.
void check_tensor(const TensorInfo& info, std::string_view operand_name) {
  if (element_size(info.type) == 0)
    throw_invalid_argument("{} has the unknown type {}", operand_name, static_cast<int>(info.type));
  if (info.layout != Layout::NCHW && info.layout != Layout::NHWC) {
    throw_invalid_argument("{} has the unknown layout {}", operand_name, static_cast<int>(info.layout));
  }
  check_shape(info, operand_name);
  if (is_quantized(info.type)) check_quantization(info, operand_name);
  check_memory_layout(info, operand_name);
}

void check_same_format(const TensorInfo& input, const TensorInfo& other, std::string_view operand_name) {
  if (other.type != input.type) {
    throw_invalid_argument("types differ: {} is {}, but input is {}", operand_name, to_string(other.type),
                           to_string(input.type));
  }
  if (other.layout != input.layout) {
    throw_invalid_argument("layouts differ: {} is {}, but input is {}", operand_name, to_string(other.layout),
                           to_string(input.layout));
  }
}

void check_same_quantization(const TensorInfo& input, const TensorInfo& other, std::string_view operand_name) {
  if (is_quantized(input.type) && other.quantization != input.quantization) {
    throw_invalid_argument("quantizations differ: {} has scale {} and zero point {}, but input has {} and {}",
                           operand_name, other.quantization.scale, other.quantization.zero_point,
                           input.quantization.scale, input.quantization.zero_point);
  }
}

Dims resolve_spatial_list(const Dims& list, std::string_view name, std::size_t axes, std::int64_t fallback,
                          std::int64_t lowest, std::int64_t highest) {
  if (list.empty()) return Dims::filled(axes, fallback);
  if (list.size() != axes) {
    throw_invalid_argument("{} is {}, but it needs one value for each of the {} spatial axes", name, to_string(list),
                           axes);
  }
  if (std::ranges::min(list) < lowest || std::ranges::max(list) > highest) {
    throw_invalid_argument("{} is {}, but each value must be from {} to {}", name, to_string(list), lowest, highest);
  }
  return list;
}

Status TensorInfo::validate() const {
  return catch_as_status("TensorInfo", [&] { check_tensor(*this, "the tensor"); });
}

}  // namespace tarn

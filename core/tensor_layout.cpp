#include "core/tensor_layout.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor_validation.h"

namespace tarn {
namespace {

std::int64_t signed_element_size(const TensorInfo& info) { return static_cast<std::int64_t>(element_size(info.type)); }

Dims get_shape_with_border(const TensorInfo& info) {
  const Border border = get_border(info);
  Dims shape = info.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] += border.begin[axis] + border.end[axis];
  return shape;
}

// Returns the number of bytes that the tensor spans when addresses are taken modulo `period`.
std::int64_t get_extent_modulo(const TensorInfo& info, std::int64_t period) {
  const Dims strides = get_strides(info);
  std::int64_t extent = signed_element_size(info);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    const std::int64_t stride_bytes = strides[axis] * signed_element_size(info);
    if (stride_bytes % period != 0) extent += (info.shape[axis] - 1) * stride_bytes;
  }
  return extent;
}

}  // namespace

std::string_view to_string(Layout layout) { return layout == Layout::NCHW ? "NCHW" : "NHWC"; }

Dims spatial_shape(const TensorInfo& info) {
  Dims spatial;
  for (std::size_t i = 0; i < spatial_rank(info); ++i) spatial.push_back(info.shape[first_spatial_axis(info) + i]);
  return spatial;
}

TensorInfo dense(const TensorInfo& info) {
  return {.shape = info.shape, .type = info.type, .layout = info.layout, .quantization = info.quantization};
}

TensorInfo dense_with_spatial_shape(const TensorInfo& info, const Dims& spatial) {
  TensorInfo result = dense(info);
  for (std::size_t i = 0; i < spatial.size(); ++i) result.shape[first_spatial_axis(info) + i] = spatial[i];
  return result;
}

Border get_border(const TensorInfo& info) {
  const auto expand_to_all_axes = [&](const Dims& spatial) {
    Dims all = Dims::filled(info.shape.size(), 0);
    for (std::size_t i = 0; i < spatial.size(); ++i) all[first_spatial_axis(info) + i] = spatial[i];
    return all;
  };
  return {expand_to_all_axes(info.border.begin), expand_to_all_axes(info.border.end)};
}

Dims get_strides(const TensorInfo& info) {
  if (!info.strides.empty()) return info.strides;
  const Dims shape = get_shape_with_border(info);
  Dims strides = shape;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

std::int64_t get_origin(const TensorInfo& info) {
  const Dims strides = get_strides(info);
  const Dims before = get_border(info).begin;
  std::int64_t origin = info.offset;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) origin += before[axis] * strides[axis];
  return origin;
}

bool is_contiguous(const TensorInfo& info) {
  const Dims strides = get_strides(info);
  std::int64_t expected = 1;
  for (std::size_t axis = strides.size(); axis-- > 0;) {
    if (info.shape[axis] > 1 && strides[axis] != expected) return false;
    expected *= info.shape[axis];
  }
  return true;
}

TensorInfo including_border(const TensorInfo& info) {
  TensorInfo padded = info;
  padded.shape = get_shape_with_border(info);
  padded.border = {};
  return padded;
}

ByteRange byte_range(const TensorInfo& info) {
  const Dims strides = get_strides(info);
  const std::int64_t first = get_origin(info);
  std::int64_t last = first;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) last += (info.shape[axis] - 1) * strides[axis];
  return {first * signed_element_size(info), (last + 1) * signed_element_size(info)};
}

bool interleave(const TensorInfo& a, const TensorInfo& b, std::int64_t distance) {
  return std::ranges::any_of(get_strides(a), [&](std::int64_t stride) {
    const std::int64_t period = stride * signed_element_size(a);
    const std::int64_t phase = distance - (floor_div(distance, period) * period);
    return get_extent_modulo(a, period) <= phase && phase + get_extent_modulo(b, period) <= period;
  });
}

std::size_t TensorInfo::bytes() const {
  return validate().ok() ? static_cast<std::size_t>(byte_range(including_border(*this)).end) : 0;
}

TensorInfo make_view_info(const TensorInfo& info, const Dims& origin, const Dims& size) {
  check_tensor(info, "the tensor");
  const Border full_border = get_border(info);
  TensorInfo box = dense(info);
  box.shape = size;
  box.strides = get_strides(info);
  box.offset = get_origin(info);
  bool is_inside = origin.size() == info.shape.size() && size.size() == info.shape.size() && !origin.overflowed() &&
                   !size.overflowed();
  for (std::size_t axis = 0; is_inside && axis < info.shape.size(); ++axis) {
    is_inside = origin[axis] >= -full_border.begin[axis] && size[axis] >= 1 &&
                size[axis] <= info.shape[axis] + full_border.end[axis] - origin[axis];
    if (is_inside) box.offset += origin[axis] * box.strides[axis];
  }
  if (!is_inside)
    throw_invalid_argument("a {} box at {} does not lie in a {} tensor", to_string(size), to_string(origin),
                           to_string(info.shape));
  return box;
}

Result<TensorInfo> TensorInfo::view(const Dims& origin, const Dims& size) const {
  return catch_as_status("view", [&] { return make_view_info(*this, origin, size); });
}

}  // namespace tarn

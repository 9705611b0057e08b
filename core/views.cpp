#include "core/views.h"

#include <algorithm>
#include <vector>

#include "core/error.h"
#include "core/tensor_layout.h"
#include "core/tensor_validation.h"

namespace tarn {
namespace {

// Half-open ranges of the axes of two shapes that cover the same elements.
struct AxisGroup {
  std::size_t source_begin;
  std::size_t source_end;
  std::size_t target_begin;
  std::size_t target_end;
};

// Returns the smallest groups. The shapes have the same positive element count. Trailing axes of size 1 are in no
// group.
std::vector<AxisGroup> match_axis_groups(const Dims& source, const Dims& target) {
  std::vector<AxisGroup> groups;
  for (std::size_t source_axis = 0, target_axis = 0; source_axis < source.size() && target_axis < target.size();) {
    const std::size_t source_begin = source_axis;
    const std::size_t target_begin = target_axis;
    std::int64_t source_count = source[source_axis++];
    std::int64_t target_count = target[target_axis++];
    while (source_count != target_count) {
      if (source_count < target_count) {
        source_count *= source[source_axis++];
      } else {
        target_count *= target[target_axis++];
      }
    }
    groups.push_back({source_begin, source_axis, target_begin, target_axis});
  }
  return groups;
}

// Sorts the axes that are longer than 1 by descending key. The other axes keep their positions.
Dims sort_axes(const Dims& shape, const Dims& keys) {
  Dims order = make_identity_order(shape.size());
  const auto precedes = [&](std::int64_t a, std::int64_t b) { return keys[a] != keys[b] ? keys[a] > keys[b] : a < b; };
  for (std::size_t i = 0; i < shape.size(); ++i) {
    for (std::size_t j = i + 1; j < shape.size(); ++j) {
      if (shape[i] > 1 && shape[j] > 1 && precedes(order[j], order[i])) std::swap(order[i], order[j]);
    }
  }
  return order;
}

}  // namespace

std::int64_t count_elements(const Dims& shape) {
  if (shape.overflowed()) throw_error(StatusCode::Unsupported, "a tensor has more than {} axes", Dims::kCapacity);
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) throw_invalid_argument("the shape {} has a negative size", to_string(shape));
    if (size > kMaxAxis || size > kMaxBytes / count) {
      throw TensorSizeError(tarn::format("the shape {} is too large: the limits are {} elements per axis and {} bytes",
                                         to_string(shape), kMaxAxis, kMaxBytes));
    }
    count *= std::max<std::int64_t>(size, 1);
  }
  return std::ranges::contains(shape, 0) ? 0 : count;
}

Dims broadcast_shapes(const Dims& left, const Dims& right) {
  Dims shape = left.size() < right.size() ? right : left;
  const Dims& shorter = left.size() < right.size() ? left : right;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& size = shape[shape.size() - shorter.size() + axis];
    if (size == 1) size = shorter[axis];
    if (size != shorter[axis] && shorter[axis] != 1) {
      throw_invalid_argument("the shapes {} and {} do not broadcast", to_string(left), to_string(right));
    }
  }
  return shape;
}

std::size_t normalize_axis(std::int64_t axis, std::size_t rank) {
  const auto axis_count = static_cast<std::int64_t>(rank);
  if (axis < -axis_count || axis >= axis_count) {
    throw_invalid_argument("there is no axis {} in a tensor of {} axes", axis, rank);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + axis_count : axis);
}

Dims normalize_axes(std::span<const std::int64_t> axes, std::size_t rank) {
  if (rank > Dims::kCapacity) throw_error(StatusCode::Unsupported, "the output has more than {} axes", Dims::kCapacity);
  Dims result;
  for (const std::int64_t axis : axes) {
    const std::size_t index = normalize_axis(axis, rank);
    if (contains_axis(result, index)) throw_invalid_argument("axis {} is listed twice", index);
    result.push_back(static_cast<std::int64_t>(index));
  }
  return result;
}

bool contains_axis(const Dims& axes, std::size_t axis) {
  return std::ranges::contains(axes, static_cast<std::int64_t>(axis));
}

Dims make_identity_order(std::size_t rank) {
  Dims order;
  for (std::size_t axis = 0; axis < rank; ++axis) order.push_back(static_cast<std::int64_t>(axis));
  return order;
}

Dims invert_order(const Dims& order) {
  Dims inverse = order;
  for (std::size_t index = 0; index < order.size(); ++index) inverse[order[index]] = static_cast<std::int64_t>(index);
  return inverse;
}

Dims permute(const Dims& list, const Dims& order) {
  Dims result;
  for (const std::int64_t axis : order) result.push_back(list[axis]);
  return result;
}

Dims get_memory_order(const TensorInfo& info) { return sort_axes(info.shape, get_strides(info)); }

Layout get_memory_layout(const TensorInfo& info) {
  if (info.shape.size() < 3 || is_contiguous(info)) return info.layout;
  return get_strides(info)[channel_axis(info)] == 1 ? Layout::NHWC : Layout::NCHW;
}

Dims get_reshape_order(const TensorInfo& info, const Dims& shape) {
  const Dims strides = get_strides(info);
  Dims keys = strides;
  for (const AxisGroup& group : match_axis_groups(info.shape, shape)) {
    std::int64_t min_stride = INT64_MAX;
    for (std::size_t axis = group.source_begin; axis < group.source_end; ++axis) {
      if (info.shape[axis] > 1) min_stride = std::min(min_stride, strides[axis]);
    }
    for (std::size_t axis = group.source_begin; axis < group.source_end; ++axis) keys[axis] = min_stride;
  }
  return sort_axes(info.shape, keys);
}

bool has_same_elements(const TensorInfo& left, const TensorInfo& right) {
  if (left.shape != right.shape || get_origin(left) != get_origin(right)) return false;
  const Dims left_strides = get_strides(left);
  const Dims right_strides = get_strides(right);
  return std::ranges::all_of(make_identity_order(left.shape.size()), [&](std::int64_t axis) {
    return left.shape[axis] == 1 || left_strides[axis] == right_strides[axis];
  });
}

TensorInfo make_view(const TensorInfo& info) {
  return {info.shape, info.type, info.layout, info.quantization, get_strides(info), get_origin(info)};
}

TensorInfo permute(const TensorInfo& info, const Dims& order) {
  TensorInfo view = make_view(info);
  view.shape = permute(view.shape, order);
  view.strides = permute(view.strides, order);
  return view;
}

TensorInfo permute_to_layout(const TensorInfo& info, Layout layout) {
  TensorInfo view = make_view(info);
  if (const std::size_t rank = info.shape.size(); layout != info.layout && rank > 2) {
    Dims channels_last{0};
    for (std::size_t axis = 2; axis < rank; ++axis) channels_last.push_back(static_cast<std::int64_t>(axis));
    channels_last.push_back(1);
    view = permute(view, layout == Layout::NHWC ? channels_last : invert_order(channels_last));
  }
  view.layout = layout;
  return view;
}

std::optional<TensorInfo> try_reshape(const TensorInfo& info, const Dims& shape) {
  TensorInfo view = make_view(info);
  const Dims source_strides = view.strides;
  view.shape = shape;
  view.strides = Dims::filled(shape.size(), 1);
  if (count_elements(shape) == 0) return view;
  for (const AxisGroup& group : match_axis_groups(info.shape, shape)) {
    std::int64_t inner_stride = 0;
    std::int64_t inner_count = 1;
    for (std::size_t axis = group.source_end; axis-- > group.source_begin; inner_count *= info.shape[axis]) {
      if (info.shape[axis] == 1) continue;
      if (inner_count == 1) inner_stride = source_strides[axis];
      if (source_strides[axis] != inner_stride * inner_count) return std::nullopt;
    }
    std::int64_t stride = inner_stride;
    for (std::size_t axis = group.target_end; axis-- > group.target_begin; stride *= shape[axis]) {
      if (shape[axis] > 1) view.strides[axis] = stride;
    }
  }
  return view;
}

TensorInfo expand_rank(const TensorInfo& info, std::size_t rank) {
  TensorInfo view = make_view(info);
  view.shape = view.strides = Dims::filled(rank - info.shape.size(), 1);
  for (const std::int64_t size : info.shape) view.shape.push_back(size);
  for (const std::int64_t stride : get_strides(info)) view.strides.push_back(stride);
  return view;
}

TensorInfo broadcast_view(const TensorInfo& info, const Dims& shape) {
  TensorInfo view = expand_rank(info, shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.shape[axis] != shape[axis]) view.strides[axis] = 0;
  }
  view.shape = shape;
  return view;
}

TensorInfo slice_axis(const TensorInfo& info, std::size_t axis, std::int64_t first, std::int64_t size,
                      std::int64_t step) {
  TensorInfo view = make_view(info);
  if (size > 0) view.offset += first * view.strides[axis];
  if (size > 1) view.strides[axis] *= step;
  view.shape[axis] = size;
  return view;
}

}  // namespace tarn

#pragma once

// Shape arithmetic, and descriptions of the same memory with other axes. A view has explicit strides and no border.
// Unlike a tensor, a shape here may have an axis of size 0. Failures are thrown.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "tarn/tensor_info.h"

namespace tarn {

// Throws if the shape is beyond a tensor's limits.
std::int64_t count_elements(const Dims& shape);
// NumPy's rule.
Dims broadcast_shapes(const Dims& left, const Dims& right);

// A negative axis counts from the end.
std::size_t normalize_axis(std::int64_t axis, std::size_t rank);
// The same for a list, which may not repeat an axis.
Dims normalize_axes(std::span<const std::int64_t> axes, std::size_t rank);
bool contains_axis(const Dims& axes, std::size_t axis);

// An order is a permutation of axes: entry `i` of a permuted list is entry `order[i]` of the original.
Dims make_identity_order(std::size_t rank);
Dims invert_order(const Dims& order);
Dims permute(const Dims& list, const Dims& order);
// The axes from the longest stride to the shortest. An axis of size 1 keeps its position.
Dims get_memory_order(const TensorInfo& info);
// The layout that is closer to the tensor's memory order.
Layout get_memory_layout(const TensorInfo& info);
// The order closest to the tensor's memory order in which a dense copy of it can be viewed with `shape`.
Dims get_reshape_order(const TensorInfo& info, const Dims& shape);

// Whether two descriptions have the same shape, and each element at the same offset.
bool has_same_elements(const TensorInfo& left, const TensorInfo& right);

TensorInfo make_view(const TensorInfo& info);
TensorInfo permute(const TensorInfo& info, const Dims& order);
// Moves the channel axis to its position in `layout`.
TensorInfo permute_to_layout(const TensorInfo& info, Layout layout);
// Keeps the row-major order of the elements. It is empty if strides cannot describe the result.
std::optional<TensorInfo> try_reshape(const TensorInfo& info, const Dims& shape);
// Prepends axes of size 1.
TensorInfo expand_rank(const TensorInfo& info, std::size_t rank);
// The result has a stride of 0 along each repeated axis, so it is not a valid tensor.
TensorInfo broadcast_view(const TensorInfo& info, const Dims& shape);
// Keeps `size` elements of one axis, starting at index `first`.
TensorInfo slice_axis(const TensorInfo& info, std::size_t axis, std::int64_t first, std::int64_t size,
                      std::int64_t step = 1);

}  // namespace tarn

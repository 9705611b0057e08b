#pragma once

// Shape and stride arithmetic. These functions need a valid TensorInfo.

#include <cstdint>

#include "tarn/tensor_info.h"

namespace tarn {

inline std::size_t spatial_rank(const TensorInfo& info) { return info.shape.size() < 2 ? 0 : info.shape.size() - 2; }
inline std::size_t first_spatial_axis(const TensorInfo& info) { return info.layout == Layout::NCHW ? 2 : 1; }
inline std::size_t channel_axis(const TensorInfo& info) {
  return info.layout == Layout::NCHW ? 1 : info.shape.size() - 1;
}
Dims spatial_shape(const TensorInfo& info);

// Returns a tensor with the same shape and format, but no strides, offset or border.
TensorInfo dense(const TensorInfo& info);
TensorInfo dense_with_spatial_shape(const TensorInfo& info, const Dims& spatial);

// Returns the border along every axis, which is 0 for the batch and the channels.
Border get_border(const TensorInfo& info);
// Returns the strides in elements, whether or not the descriptor has explicit ones.
Dims get_strides(const TensorInfo& info);
// Returns the offset in elements from the start of the memory to element (0, 0, ...).
std::int64_t get_origin(const TensorInfo& info);
// Returns whether the elements are in row-major order with no gaps.
bool is_contiguous(const TensorInfo& info);
// Returns the tensor and its border together, as a tensor with no border.
TensorInfo including_border(const TensorInfo& info);

// The byte offsets of a tensor's first element and of the end of its last, excluding the border.
struct ByteRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};
ByteRange byte_range(const TensorInfo& info);

// Returns whether two tensors whose byte ranges overlap are interleaved without sharing a byte, as two groups of
// channels are. `distance` is the bytes from a's first element to b's. The test is conservative: it may return false
// for disjoint tensors.
bool interleave(const TensorInfo& a, const TensorInfo& b, std::int64_t distance);

// Implements TensorInfo::view(), and throws instead of returning a Status.
TensorInfo make_view_info(const TensorInfo& info, const Dims& origin, const Dims& size);

}  // namespace tarn

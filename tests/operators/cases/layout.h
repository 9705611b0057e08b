#pragma once

// The references of convolution and pooling are channels-first. These helpers convert to and from that layout.

#include <numeric>

#include "tests/functions/reference.h"

namespace tarn::test {

inline std::size_t count_spatial_axes(const TensorInfo& info) {
  return std::max<std::size_t>(info.shape.size(), 2) - 2;
}

inline Dims move_axis(const Dims& dims, std::size_t source, std::size_t destination) {
  std::vector<std::int64_t> list(dims.begin(), dims.end());
  list.erase(list.begin() + static_cast<std::ptrdiff_t>(source));
  list.insert(list.begin() + static_cast<std::ptrdiff_t>(destination), dims[source]);
  return Dims(list);
}

inline Values move_axis(const Values& values, std::size_t source, std::size_t destination) {
  Dims order;
  for (std::int64_t axis = 0; axis < std::ssize(values.info.shape); ++axis) order.push_back(axis);
  return reference_transpose(values, move_axis(order, source, destination));
}

inline Values to_channels_first(const Values& values) {
  return values.info.layout == Layout::NCHW ? values : move_axis(values, values.info.shape.size() - 1, 1);
}

// Returns the channels-first index of each element in `layout`. `shape` is channels-first.
inline std::vector<std::size_t> get_channels_first_indices(const Dims& shape, Layout layout) {
  Values indices{{shape}, std::vector<double>(shape.elements())};
  std::iota(indices.elements.begin(), indices.elements.end(), 0);
  if (layout == Layout::NHWC) indices = move_axis(indices, 1, shape.size() - 1);
  return {indices.elements.begin(), indices.elements.end()};
}

}  // namespace tarn::test

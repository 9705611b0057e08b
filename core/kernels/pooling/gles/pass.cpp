#include "core/kernels/pooling/gles/pass.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/tensor_layout.h"

namespace tarn::pooling::gles {
namespace {

PerAxis<std::int64_t> arrange_by_axis(const TensorInfo& info, const Dims& values, std::int64_t fallback) {
  PerAxis<std::int64_t> result{};
  result.fill(fallback);
  result[kBatch] = values[0];
  result[info.layout == Layout::NHWC ? kLane : kPlane] = values[channel_axis(info)];
  const std::size_t rank = spatial_rank(info);
  for (std::size_t i = 0; i < rank; ++i) result.at(rank - i) = values[first_spatial_axis(info) + i];
  return result;
}

// Rows of one element stay dense, so that the next axis can serve as the row.
std::int64_t choose_row_alignment(const TensorInfo& info) {
  const auto element_bytes = static_cast<std::int64_t>(element_size(info.type));
  const std::int64_t bytes = including_border(info).shape[info.shape.size() - 1] * element_bytes;
  if (bytes == element_bytes) return element_bytes;
  // The shaders store eight sums of 8-bit values at once.
  return bytes <= 4 ? 4 : bytes <= kVec4Bytes ? kVec4Bytes : std::max(kVec4Bytes, 8 * element_bytes);
}

}  // namespace

std::int64_t PassAxis::taps() const {
  return std::min({windows.size, ceil_div(windows.input, windows.dilation), chunk_taps});
}

PerAxis<std::int64_t> get_axis_sizes(const TensorInfo& info) { return arrange_by_axis(info, info.shape, 1); }

TensorView make_view(const Operand& operand, bool has_padded_rows) {
  const TensorInfo& info = operand.info;
  TensorView view{.slot = operand.slot, .type = info.type, .byte_strides = arrange_by_axis(info, get_strides(info), 0)};
  view.origin = get_origin(info) * view.element_bytes();
  const PerAxis<std::int64_t> shape = get_axis_sizes(including_border(info));
  for (std::size_t axis = 0; axis < kAxisCount; ++axis)
    view.byte_strides[axis] *= shape[axis] > 1 ? view.element_bytes() : 0;
  if (has_padded_rows) view.row_alignment_bytes = choose_row_alignment(info);
  return view;
}

TensorInfo align_rows(const TensorInfo& info) {
  TensorInfo padded = including_border(info);
  std::int64_t& row = padded.shape[info.shape.size() - 1];
  row = round_up(row, choose_row_alignment(info) / static_cast<std::int64_t>(element_size(info.type)));
  TensorInfo result = info;
  result.strides = get_strides(padded);
  return result;
}

}  // namespace tarn::pooling::gles

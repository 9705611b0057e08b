#include "core/kernels/max_unpooling/max_unpooling.h"

#include "core/error.h"
#include "core/kernels/pooling/geometry.h"
#include "core/tensor_layout.h"
#include "core/tensor_validation.h"

namespace tarn {
namespace {

Dims infer_plane_shape(const TensorInfo& input, const UnpoolingInfo& info) {
  const std::size_t rank = spatial_rank(input);
  const Dims size = resolve_spatial_list(info.size, "the window size", rank, 1, 1);
  const Dims stride = resolve_spatial_list(info.stride, "stride", rank, 1, 1);
  const Dims begin = resolve_spatial_list(info.padding.begin, "padding.begin", rank, 0, 0);
  const Dims end = resolve_spatial_list(info.padding.end, "padding.end", rank, 0, 0);
  if (!info.output_size.empty()) return resolve_spatial_list(info.output_size, "output_size", rank, 1, 1);

  if (info.size.empty()) throw_invalid_argument("neither size nor output_size is set; set one");
  if (info.padding.mode != PaddingMode::Explicit) {
    throw_invalid_argument(
        "padding is not explicit, so it does not tell how large the pooled tensor was; set output_size");
  }
  Dims plane = spatial_shape(input);
  for (std::size_t i = 0; i < rank; ++i) plane[i] = ((plane[i] - 1) * stride[i]) + size[i] - begin[i] - end[i];
  return plane;
}

}  // namespace

std::vector<TensorInfo> op::MaxUnpooling::infer_outputs(std::span<const TensorInfo> inputs) const {
  const TensorInfo& input = inputs[0];
  if (element_size(input.type) > 4) {
    throw_error(StatusCode::Unsupported, "input has type {}, but max unpooling does not support 8-byte elements",
                to_string(input.type));
  }
  check_pooling_input(input);
  check_pooling_indices(inputs[1], input);
  const Dims plane_shape = infer_plane_shape(input, info);
  const TensorInfo output = dense_with_spatial_shape(input, plane_shape);
  // The pixel count is safe to compute only for a valid shape.
  check_tensor(output, "output");
  check_indexable_plane(plane_shape);
  return {output};
}

}  // namespace tarn

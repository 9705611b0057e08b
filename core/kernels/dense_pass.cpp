#include "core/kernels/dense_pass.h"

#include <utility>

#include "core/error.h"

namespace tarn {

GlesKernel make_dense_gles_kernel(ShaderVariant variant, const Operand& input, const Operand& output,
                                  const GlesLimits& limits, const DenseUniforms& make_uniforms) {
  if (byte_range(input.info).begin % kVec4Bytes != 0 || byte_range(output.info).begin % kVec4Bytes != 0) {
    throw_error(StatusCode::Unsupported, "the {} shader needs tensors that start on {} bytes", variant.shader,
                kVec4Bytes);
  }
  const auto make_dispatch = [&](const Box& box) {
    const auto make_binding = [&](const Operand& tensor, bool written) {
      const auto size = static_cast<std::int64_t>(element_size(tensor.info.type));
      const std::int64_t begin = byte_range(tensor.info).begin + (box.origin[0] * size);
      return GlesBinding{tensor.slot, {begin, begin + (box.size[0] * size)}, written};
    };
    return GlesDispatch{.buffers = {make_binding(output, true), make_binding(input, false)},
                        .uniforms = make_uniforms(box.origin[0], box.size[0]),
                        .groups = {ceil_div(box.size[0], 4 * kGlesGroupSize), 1, 1}};
  };
  return {std::move(variant), split_into_blocks({input.info.shape.elements()}, {kVec4Bytes}, limits, make_dispatch)};
}

WorkRange get_dense_work_range(const TensorInfo& input, const TensorInfo& output) {
  const auto count = static_cast<Index>(input.shape.elements());
  const std::size_t bytes = element_size(input.type) + element_size(output.type);
  return {.item_count = count,
          .item_bytes = static_cast<Index>(element_size(output.type)),
          .estimated_cost = static_cast<double>(count) * static_cast<double>(bytes)};
}

}  // namespace tarn

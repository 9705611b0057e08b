#include "core/kernels/tensor_shift/tensor_shift.h"

#include <utility>

#include "core/kernels/tensor_shift/region.h"
#include "core/kernels/tensor_shift/strided_copy.h"

namespace tarn {

std::vector<TensorInfo> op::Copy::infer_outputs(std::span<const TensorInfo> inputs) { return {dense(inputs[0])}; }

void op::Copy::plan(const Operands& operands, Plan& plan) {
  plan_tensor_shift(operands.inputs[0], operands.outputs[0], plan);
}

void plan_tensor_shift(const Operand& input, const Operand& output, Plan& plan) {
  const RegionWrite write{input.info.shape, input.info.type, get_region_layout(output), get_region_layout(input)};
  if (plan.target().backend == Backend::Cpu) {
    plan_region_writes("tensor_shift", {write}, plan);
    return;
  }
  GlesKernel kernel = make_gles_region_kernel({write}, plan.target().limits);
  const bool is_aligned = kernel.variant.defines.front() == "ALIGNED=1";
  plan.add(is_aligned ? "tensor_shift: aligned (gles)" : "tensor_shift: unaligned (gles)", std::move(kernel));
}

void copy_on_host(const TensorInfo& input, const std::byte* source, const TensorInfo& output, std::byte* destination) {
  const StridedCopy copy(input.shape, get_strides(input), get_strides(output), element_size(input.type));
  copy.run(source + byte_range(input).begin, destination + byte_range(output).begin, 0, copy.element_count());
}

void plan_staged(const Operand& input, const Operand& output,
                 const std::function<bool(const TensorInfo&)>& is_supported,
                 const std::function<void(const Operand&, const Operand&, Plan&)>& plan_kernels, Plan& plan) {
  const Operand source = is_supported(input.info) ? input : plan.temporary(dense(input.info));
  const Operand destination = is_supported(output.info) ? output : plan.temporary(dense(output.info));
  if (!is_supported(input.info)) plan_tensor_shift(input, source, plan);
  plan_kernels(source, destination, plan);
  if (!is_supported(output.info)) plan_tensor_shift(destination, output, plan);
}

}  // namespace tarn

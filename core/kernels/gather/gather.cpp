#include "core/kernels/gather/gather.h"

#include "core/error.h"
#include "core/kernels/gather/axis_gather.h"
#include "core/kernels/validation.h"
#include "core/views.h"

namespace tarn {
namespace {

Dims get_indices_shape(const GatherInfo& info) { return info.indices_shape.value_or(Dims{info.indices.size()}); }

}  // namespace

std::vector<TensorInfo> op::Gather::infer_outputs(std::span<const TensorInfo> inputs) const {
  const Dims& input_shape = inputs[0].shape;
  const std::size_t gather_axis = normalize_axis(info.axis, input_shape.size());
  const Dims indices_shape = get_indices_shape(info);
  if (info.indices.empty() || indices_shape.overflowed() || indices_shape.elements() != info.indices.size()) {
    throw_invalid_argument("there are {} indices, but they must fill the shape {} and be at least one",
                           info.indices.size(), to_string(indices_shape));
  }
  const std::int64_t axis_size = input_shape[gather_axis];
  for (const std::int64_t index : info.indices) {
    if (index < -axis_size || index >= axis_size) {
      throw_invalid_argument("the index {} is out of range for an axis of {} elements", index, axis_size);
    }
  }
  Dims shape;
  for (std::size_t axis = 0; axis < input_shape.size(); ++axis) {
    for (const std::int64_t size : axis == gather_axis ? indices_shape : Dims{input_shape[axis]}) shape.push_back(size);
  }
  return {make_output_info(inputs[0], shape)};
}

void op::Gather::plan(const Operands& operands, Plan& plan) const {
  const Operand& input = operands.inputs[0];
  const std::size_t axis = normalize_axis(info.axis, input.info.shape.size());
  const auto get_tap = [this, axis_size = input.info.shape[axis]](std::int64_t position) {
    const std::int64_t index = info.indices[static_cast<std::size_t>(position)];
    return AxisTap{static_cast<std::int32_t>(index < 0 ? index + axis_size : index), 0};
  };
  plan_axis_gather("gather: indices", input, operands.outputs[0], {axis, get_indices_shape(info), get_tap}, plan);
}

}  // namespace tarn

// Plans the phases of core/shaders/max_unpooling.comp, as pooling passes whose windows are full planes.

#include <algorithm>
#include <array>
#include <vector>

#include "core/kernels/max_unpooling/max_unpooling.h"
#include "core/kernels/pooling/gles/pass.h"

namespace tarn {
namespace {

namespace passes = pooling::gles;

// Returns a pass with one output for each element of `iterated`. Each may access the same plane of `accessed`.
passes::Launch make_plane_launch(const char* phase, const Operand& iterated, const Operand& accessed,
                                 const TensorInfo& input) {
  passes::Launch launch{.variant = {"max_unpooling", {phase}},
                        .pass = {.reduction = passes::Reduction::Sum,
                                 .src = passes::make_view(accessed),
                                 .dst = passes::make_view(iterated),
                                 .src_format = accessed.info}};
  const passes::PerAxis<std::int64_t> outputs = passes::get_axis_sizes(iterated.info);
  const passes::PerAxis<std::int64_t> inputs = passes::get_axis_sizes(accessed.info);
  std::ranges::transform(outputs, launch.pass.axes.begin(), passes::make_pointwise_axis);
  for (const passes::AxisIndex axis : {passes::kX, passes::kY, passes::kZ}) {
    launch.pass.axes[axis] = {
        .windows = {.input = inputs[axis], .output = outputs[axis], .size = inputs[axis], .stride = 0},
        .divisor_windows = WindowAxis{.input = passes::get_axis_sizes(input)[axis]}};
  }
  return launch;
}

// An invocation can access only one storage block, so a larger plane is split into several launches. The limit is half
// a block, to allow for alignment and for the channels of NHWC.
std::vector<passes::Launch> split_planes(const passes::Launch& launch, const GlesLimits& limits) {
  constexpr std::array kSpatial{passes::kX, passes::kY, passes::kZ};
  std::vector<passes::Launch> parts{launch};
  for (std::size_t i = 0; i < parts.size();) {
    passes::Pass& pass = parts[i].pass;
    const auto get_extent_bytes = [&](passes::AxisIndex axis) {
      return (pass.axes[axis].windows.input - 1) * pass.src.byte_strides[axis];
    };
    if (get_extent_bytes(passes::kX) + get_extent_bytes(passes::kY) + get_extent_bytes(passes::kZ) <=
        limits.storage_block_bytes / 2) {
      ++i;
      continue;
    }
    // The elements before a part are treated as its windows' padding.
    const passes::AxisIndex axis = std::ranges::max(kSpatial, {}, get_extent_bytes);
    const std::int64_t half = pass.axes[axis].windows.input / 2;
    passes::Launch second_half = parts[i];
    pass.axes[axis].windows.input = half;
    second_half.pass.axes[axis].windows.input -= half;
    second_half.pass.axes[axis].windows.pad_begin += half;
    second_half.pass.src.origin += half * pass.src.byte_strides[axis];
    parts.push_back(std::move(second_half));
  }
  return parts;
}

void add_phase(const char* name, const passes::Launch& launch, std::size_t bindings, std::size_t written_binding,
               Plan& plan) {
  GlesKernel kernel = passes::make_kernel(launch, bindings, plan.target().limits);
  for (GlesDispatch& dispatch : kernel.dispatches) {
    for (std::size_t i = 0; i < bindings; ++i) dispatch.buffers[i].written = i == written_binding;
  }
  plan.add(name, std::move(kernel));
}

}  // namespace

void op::MaxUnpooling::plan_gles(const Operands& operands, Plan& plan) {
  const Operand& input = operands.inputs[0];
  const Operand& indices = operands.inputs[1];
  const Operand& output = operands.outputs[0];
  const Operand winners =
      plan.temporary({.shape = output.info.shape, .type = DataType::S32, .layout = output.info.layout});
  Operand flat_winners = winners;
  flat_winners.info.shape =
      winners.info.layout == Layout::NCHW
          ? Dims{winners.info.shape[0], winners.info.shape[1], spatial_shape(winners.info).elements()}
          : Dims{winners.info.shape[0], spatial_shape(winners.info).elements(),
                 winners.info.shape[channel_axis(winners.info)]};

  passes::Launch gather = make_plane_launch("PHASE=GATHER", output, input, input.info);
  gather.pass.aux_dst = passes::make_view(winners);
  gather.packs_word = true;
  add_phase("max_unpooling: clear", make_plane_launch("PHASE=CLEAR", winners, winners, input.info), 1, 0, plan);
  const GlesLimits& limits = plan.target().limits;
  for (const passes::Launch& part :
       split_planes(make_plane_launch("PHASE=SCATTER", indices, flat_winners, input.info), limits)) {
    add_phase("max_unpooling: scatter", part, 2, 1, plan);
  }
  for (const passes::Launch& part : split_planes(gather, limits)) {
    add_phase("max_unpooling: gather", part, 3, 0, plan);
  }
}

}  // namespace tarn

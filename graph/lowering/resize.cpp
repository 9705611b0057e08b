#include <algorithm>
#include <cmath>

#include "core/views.h"
#include "graph/lowering/lowering.h"

namespace tarn::graph {
namespace {

// The requested size and scale of every axis. A scale is 0 where the size is explicit.
struct ResizeTarget {
  Dims sizes;
  std::array<float, Dims::kCapacity> scales{};
};

ResizeTarget read_resize_target(const ResizeOp& operation, const Dims& shape, Lowering& lowering) {
  const std::size_t scales_input = operation.legacy ? 1 : 2;
  const std::vector<float> scales =
      lowering.has_input(scales_input) ? lowering.read_floats(scales_input, "the list of scales") : operation.scales;
  const std::vector<std::int64_t> sizes = lowering.read_integers(3, "the list of sizes", {});
  const Dims axes =
      operation.axes.empty() ? make_identity_order(shape.size()) : normalize_axes(operation.axes, shape.size());
  if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != axes.size()) {
    throw_invalid_argument("there are {} scales and {} sizes, but {} of one kind are needed", scales.size(),
                           sizes.size(), axes.size());
  }
  ResizeTarget target{shape};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (scales.empty()) {
      target.sizes[axes[i]] = sizes[i];
      continue;
    }
    // ONNX Runtime multiplies in F32, where 10 times 0.7F is 7.
    const float size = static_cast<float>(shape[axes[i]]) * scales[i];
    if (!(size >= 1 && size <= 0x1p30F))
      throw_invalid_argument("the scale {} is out of range for an axis of size {}", scales[i], shape[axes[i]]);
    if (scales[i] == 1) continue;
    if (operation.info.coordinates == ResizeCoordinates::AlignCorners && size != std::floor(size)) {
      throw_error(StatusCode::Unsupported,
                  "Tarn does not support align_corners with a scale that gives a fractional size");
    }
    target.sizes[axes[i]] = static_cast<std::int64_t>(size);
    target.scales.at(axes[i]) = scales[i];
  }
  return target;
}

// Sets the sizes and scales, and returns the layout whose spatial axes are the ones that change.
Layout choose_axes(const ResizeTarget& target, const Dims& shape, ResizeInfo& info) {
  const auto is_resized = [&](std::size_t axis) {
    return target.sizes[axis] != shape[axis] || target.scales.at(axis) != 0;
  };
  const std::size_t rank = shape.size();
  if ((rank != 3 && rank != 4) || is_resized(0) || (is_resized(1) && is_resized(rank - 1))) {
    throw_error(StatusCode::Unsupported, "Tarn cannot resize {} to {}: only one or two spatial axes may change",
                to_string(shape), to_string(target.sizes));
  }
  const std::size_t width = is_resized(1) ? rank - 2 : rank - 1;
  info.size = {rank == 4 ? target.sizes[width - 1] : 1, target.sizes[width]};
  info.scale = {rank == 4 ? target.scales.at(width - 1) : 0, target.scales.at(width)};
  return is_resized(1) ? Layout::NHWC : Layout::NCHW;
}

}  // namespace

void lower(const ResizeOp& operation, Lowering& lowering) {
  lowering.check_arity(operation.legacy ? 2 : 4);
  const TensorInfo original = lowering.info(lowering.get_input(0));
  ResizeInfo info = operation.info;
  const bool has_axis_lists = info.size.empty();
  const Layout layout = has_axis_lists
                            ? choose_axes(read_resize_target(operation, original.shape, lowering), original.shape, info)
                            : operation.layout;
  if (operation.legacy && info.interpolation == Interpolation::Nearest) {
    const auto is_downscale = [](float scale) { return scale != 0 && scale < 1; };
    if (std::ranges::any_of(info.scale, is_downscale)) {
      if (std::ranges::max(info.scale) > 1)
        throw_error(StatusCode::Unsupported, "one axis is_downscale while the other grows");
      info.rounding = NearestRounding::Ceil;
    }
  }

  // A 1-D resize is a 2-D resize of one row.
  const bool is_1d = has_axis_lists && original.shape.size() == 3;
  const Dims& input_shape = original.shape;
  ValueId input = lowering.set_layout(lowering.get_input(0), layout);
  if (is_1d) {
    input = lowering.reshape(input, layout == Layout::NCHW ? Dims{input_shape[0], input_shape[1], 1, input_shape[2]}
                                                           : Dims{input_shape[0], 1, input_shape[1], input_shape[2]});
  }
  ValueId output = lowering.apply_in_layout(op::Resize{info}, {input}, get_memory_layout(lowering.info(input)));
  const Dims output_shape = lowering.info(output).shape;
  if (is_1d) output = lowering.reshape(output, {input_shape[0], output_shape[1] * output_shape[2], output_shape[3]});
  lowering.set_output(0, has_axis_lists ? lowering.set_layout(output, original.layout) : output);
}

}  // namespace tarn::graph

#include "core/kernels/pooling/geometry.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor_layout.h"
#include "core/tensor_validation.h"

namespace tarn {
namespace {

constexpr std::array<std::string_view, 3> kAxisNames{"depth", "height", "width"};
constexpr std::int64_t kMaxDilation = std::int64_t{1} << 20;
// This limit keeps every divisor and exact integer sum within the kernels' widest arithmetic.
constexpr std::int64_t kMaxTapCount = INT32_MAX;
// Planning visits each window that may differ from the previous one.
constexpr std::int64_t kMaxUnevenWindows = std::int64_t{1} << 20;

void check_options(const PoolingInfo& info) {
  check_enum_range(info.type, PoolingType::L2, "type");
  check_enum_range(info.rounding, Rounding::Ceil, "rounding");
  check_enum_range(info.plan, PoolingPlan::Staged, "plan");
  check_padding_mode(info.padding);
  if (info.divisor < 0 || info.divisor > kMaxTapCount) {
    throw_invalid_argument("divisor is {}, but it must be from 1 to {}, or 0 for the window's tap count", info.divisor,
                           kMaxTapCount);
  }
  if (info.divisor != 0 && info.type == PoolingType::Max)
    throw_invalid_argument("divisor is {}, but Max does not divide", info.divisor);
  if (!(info.clamp.min <= info.clamp.max)) {
    throw_invalid_argument("clamp is {} to {}, but it needs min <= max", info.clamp.min, info.clamp.max);
  }
  if (!info.size.empty() && !info.output_size.empty())
    throw_invalid_argument("both size and output_size are set; choose one");
}

// A stride, dilation or padding with no window is most likely a forgotten size.
void check_no_window(const PoolingInfo& info) {
  const auto are_all_equal = [](const Dims& list, std::int64_t value) {
    return std::ranges::all_of(list, [&](std::int64_t entry) { return entry == value; });
  };
  if (!are_all_equal(info.stride, 1) || !are_all_equal(info.dilation, 1) || !are_all_equal(info.padding.begin, 0) ||
      !are_all_equal(info.padding.end, 0) || info.padding.mode != PaddingMode::Explicit) {
    throw_invalid_argument("size is empty, which means {} pooling, and that takes no stride, dilation or padding",
                           info.output_size.empty() ? "global" : "adaptive");
  }
}

WindowAxis make_adaptive_axis(std::int64_t input, std::int64_t output) {
  const std::int64_t ratio = input / output;
  const std::int64_t remainder = input % output;
  if (remainder == 0) return {.input = input, .output = output, .size = ratio, .stride = ratio};
  // A bin can overlap a second partial element, unless the remainder divides the number of bins.
  return {.input = input, .output = output, .size = ratio + (output % remainder == 0 ? 1 : 2), .adaptive = true};
}

void set_output_size(WindowAxis& axis, Rounding rounding) {
  const std::int64_t slack = axis.input + axis.pad_begin + axis.pad_end - axis.span();
  axis.output = (rounding == Rounding::Ceil ? ceil_div(slack, axis.stride) : floor_div(slack, axis.stride)) + 1;
  if ((axis.output - 1) * axis.stride >= axis.input + axis.pad_begin) --axis.output;
}

void check_windows(const WindowAxis& axis, std::string_view name) {
  if (axis.span() > kMaxAxis) {
    throw_error(StatusCode::Unsupported, "the window spans {} elements of the {}, and the limit is {}", axis.span(),
                name, kMaxAxis);
  }
  if (std::max(axis.pad_begin, axis.pad_end) >= axis.span()) {
    throw_invalid_argument("padding of the {} is {} and {}, but it must be smaller than the window, which spans {}",
                           name, axis.pad_begin, axis.pad_end, axis.span());
  }
  if (axis.output < 1) {
    throw_invalid_argument(
        "the window spans {} elements, but the padded {} is only {}, so there is no output; for the whole plane, use "
        "global pooling",
        axis.span(), name, axis.input + axis.pad_begin + axis.pad_end);
  }
  // Only a dilation larger than the input can skip it. The first valid tap then repeats within `input` windows.
  if (axis.dilation <= axis.input) return;
  for (std::int64_t index = 0; index < std::min(axis.output, axis.input + 1); ++index) {
    if (axis.valid_taps(index).count == 0) {
      throw_invalid_argument("window {} along the {} has no tap in the input: dilation {} skips all {} elements", index,
                             name, axis.dilation, axis.input);
    }
  }
}

void check_uneven_windows(const WindowAxis& axis, std::string_view name) {
  const std::int64_t edge_windows = ceil_div(axis.pad_begin, axis.stride) + ceil_div(axis.end_overhang(), axis.stride);
  if (const std::int64_t count = axis.adaptive ? axis.output : std::min(edge_windows, axis.output);
      count > kMaxUnevenWindows) {
    throw_error(StatusCode::Unsupported, "the output is too large: {} windows along the {} {}, and the limit is {}",
                count, name, axis.adaptive ? "differ in size" : "reach past the input", kMaxUnevenWindows);
  }
}

}  // namespace

void check_pooling_input(const TensorInfo& input) {
  check_tensor(input, "input");
  if (input.shape.size() < 3 || input.shape.size() > 5) {
    throw_invalid_argument("input is {}, but it needs rank 3 to 5: batch, channels and one to three spatial axes",
                           to_string(input.shape));
  }
  if (input.type != DataType::F32 && input.type != DataType::F16 && !is_quantized(input.type)) {
    throw_invalid_argument("input has type {}, but it must be F32, F16, QU8, QS8 or QS16", to_string(input.type));
  }
}

void check_indexable_plane(const Dims& plane_shape) {
  if (plane_shape.elements() > INT32_MAX) {
    throw_error(StatusCode::Unsupported, "a {} plane has more pixels than S32 indices can address",
                to_string(plane_shape));
  }
}

void check_pooling_indices(const TensorInfo& indices, const TensorInfo& values) {
  check_tensor(indices, "indices");
  if (indices.shape != values.shape || indices.type != DataType::S32 || indices.layout != values.layout) {
    throw_invalid_argument("indices are {} {} {}, but they must be {} S32 {}", to_string(indices.shape),
                           to_string(indices.type), to_string(indices.layout), to_string(values.shape),
                           to_string(values.layout));
  }
}

PoolingGeometry make_pooling_geometry(const TensorInfo& input, const PoolingInfo& info) {
  check_pooling_input(input);
  check_options(info);
  const std::size_t rank = spatial_rank(input);
  const Dims plane = spatial_shape(input);
  const Dims size = resolve_spatial_list(info.size, "the window size", rank, 1, 1);
  const Dims stride = resolve_spatial_list(info.stride, "stride", rank, 1, 1);
  const Dims dilation = resolve_spatial_list(info.dilation, "dilation", rank, 1, 1, kMaxDilation);
  const Dims pad_begin = resolve_spatial_list(info.padding.begin, "padding.begin", rank, 0, 0);
  const Dims pad_end = resolve_spatial_list(info.padding.end, "padding.end", rank, 0, 0);
  const Dims bins = resolve_spatial_list(info.output_size, "output_size", rank, 1, 1);
  if (info.size.empty()) check_no_window(info);

  PoolingGeometry geometry{.type = info.type,
                           .batch = input.shape[0],
                           .channels = input.shape[channel_axis(input)],
                           .exclude_padding = info.exclude_padding,
                           .divisor = info.divisor,
                           .clamp = info.clamp};
  double tap_count = 1;
  for (std::size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = geometry.axes.at(3 - rank + i);
    if (info.size.empty()) {
      axis = make_adaptive_axis(plane[i], bins[i]);
    } else {
      axis = {.input = plane[i],
              .size = size[i],
              .stride = stride[i],
              .dilation = size[i] == 1 ? 1 : dilation[i],
              .pad_begin = pad_begin[i],
              .pad_end = pad_end[i]};
      if (info.padding.mode == PaddingMode::Explicit) {
        set_output_size(axis, info.rounding);
      } else {
        set_same_padding(axis, info.padding.mode);
      }
      check_windows(axis, kAxisNames.at(3 - rank + i));
    }
    check_uneven_windows(axis, kAxisNames.at(3 - rank + i));
    // A single window needs no stride, and resetting it spares the kernels a huge one.
    if (axis.output == 1) axis.stride = 1;
    tap_count *= static_cast<double>(axis.size);
  }
  if (tap_count > kMaxTapCount)
    throw_error(StatusCode::Unsupported, "a window has {:.0f} taps, and the limit is {}", tap_count, kMaxTapCount);
  return geometry;
}

}  // namespace tarn

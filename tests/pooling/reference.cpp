#include "tests/pooling/reference.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tests/support/values.h"

namespace tarn::test {
namespace {

using Int64 = std::int64_t;

// One window along one axis.
struct Window {
  std::vector<Int64> valid_taps{};
  Int64 padding_tap_count = 0;
};

using Windows = std::vector<Window>;

Int64 get_or_default(const Dims& list, std::size_t axis, Int64 fallback) {
  return list.empty() ? fallback : list[axis];
}
double divide(Int64 a, Int64 b) { return static_cast<double>(a) / static_cast<double>(b); }
Int64 floor_to_int(double value) { return static_cast<Int64>(std::floor(value)); }
Int64 ceil_to_int(double value) { return static_cast<Int64>(std::ceil(value)); }

Windows make_adaptive_bins(Int64 n, Int64 count) {
  Windows bins;
  for (Int64 i = 0; i < count; ++i) {
    Window& bin = bins.emplace_back();
    const Int64 end = ceil_to_int(divide((i + 1) * n, count));
    for (Int64 position = floor_to_int(divide(i * n, count)); position < end; ++position)
      bin.valid_taps.push_back(position);
  }
  return bins;
}

// Returns no windows if the axis is invalid.
Windows make_windows(Int64 n, const PoolingInfo& info, std::size_t axis) {
  if (info.size.empty()) return make_adaptive_bins(n, get_or_default(info.output_size, axis, 1));
  const Int64 k = info.size[axis];
  const Int64 s = get_or_default(info.stride, axis, 1);
  const Int64 d = get_or_default(info.dilation, axis, 1);
  const Int64 span = ((k - 1) * d) + 1;
  Int64 b = get_or_default(info.padding.begin, axis, 0);
  Int64 e = get_or_default(info.padding.end, axis, 0);
  Int64 count = 0;
  if (info.padding.mode == PaddingMode::Explicit) {
    const double steps = divide(n + b + e - span, s);
    count = (info.rounding == Rounding::Ceil ? ceil_to_int(steps) : floor_to_int(steps)) + 1;
    if ((count - 1) * s >= n + b) --count;
  } else {
    count = ceil_to_int(divide(n, s));
    const Int64 total = std::max<Int64>(0, ((count - 1) * s) + span - n);
    b = e = total / 2;
    (info.padding.mode == PaddingMode::SameUpper ? e : b) += total % 2;
  }
  if (b >= span || e >= span) return {};

  Windows windows;
  for (Int64 i = 0; i < count; ++i) {
    Window& window = windows.emplace_back();
    for (Int64 tap = 0; tap < k; ++tap) {
      const Int64 position = (i * s) - b + (tap * d);
      if (position >= 0 && position < n) {
        window.valid_taps.push_back(position);
      } else if (position < n + e) {
        ++window.padding_tap_count;
      }
    }
    if (window.valid_taps.empty()) return {};
  }
  return windows;
}

// The axes are depth, height and width. An absent axis has one element and one window.
struct Axes {
  std::array<Int64, 3> size{1, 1, 1};
  std::array<Windows, 3> windows{make_adaptive_bins(1, 1), make_adaptive_bins(1, 1), make_adaptive_bins(1, 1)};
  Dims output_shape{};
};

Axes make_axes(const Dims& input, const PoolingInfo& info) {
  Axes axes{.output_shape = input};
  for (std::size_t axis = 2; axis < input.size(); ++axis) {
    const std::size_t slot = axis + 3 - input.size();
    axes.size.at(slot) = input[axis];
    axes.windows.at(slot) = make_windows(input[axis], info, axis - 2);
    axes.output_shape[axis] = static_cast<Int64>(axes.windows.at(slot).size());
  }
  return axes;
}

using Box = std::array<const Window*, 3>;

// Quantized sums are integers far below 2^53, so they are exact.
struct Reductions {
  double max = 0;
  Int64 index = -1;
  double sum = 0;
  double magnitudes = 0;
  double squares = 0;
};

Reductions reduce_window(const double* plane, double zero_point, const Axes& axes, const Box& box) {
  Reductions reductions;
  for (const Int64 z : box[0]->valid_taps) {
    for (const Int64 y : box[1]->valid_taps) {
      for (const Int64 x : box[2]->valid_taps) {
        const Int64 index = (((z * axes.size[1]) + y) * axes.size[2]) + x;
        const double value = plane[index] - zero_point;
        if (reductions.index < 0 || value > reductions.max || (std::isnan(value) && !std::isnan(reductions.max))) {
          reductions.max = value;
          reductions.index = index;
        }
        reductions.sum += value;
        reductions.magnitudes += std::abs(value);
        reductions.squares += value * value;
      }
    }
  }
  return reductions;
}

Int64 get_divisor(const PoolingInfo& info, const Box& box) {
  if (info.divisor != 0) return info.divisor;
  Int64 tap_count = 1;
  for (const Window* window : box) {
    tap_count *= static_cast<Int64>(window->valid_taps.size()) + (info.exclude_padding ? 0 : window->padding_tap_count);
  }
  return tap_count;
}

double compute_exact_result(PoolingType type, const Reductions& reductions, Int64 divisor) {
  if (type == PoolingType::Max) return reductions.max;
  const auto tap_count = static_cast<double>(divisor);
  return type == PoolingType::Average ? reductions.sum / tap_count : std::sqrt(reductions.squares / tap_count);
}

Allowed get_allowed_floats(DataType type, const PoolingInfo& info, const Reductions& reductions, Int64 divisor) {
  const double result = compute_exact_result(info.type, reductions, divisor);
  double tolerance = 0;
  if (info.type != PoolingType::Max && std::isfinite(result)) {
    const double magnitude =
        info.type == PoolingType::L2 ? result : reductions.magnitudes / static_cast<double>(divisor);
    tolerance = type == DataType::F32 ? (2e-5 * magnitude) + 0x1p-126 : (1e-3 * magnitude) + 0x1p-14;
  }
  const auto finish = [&](double value) {
    // A caller's divisor can take a result past F16's range.
    if (type == DataType::F16 && std::abs(value) >= 65520) value *= INFINITY;
    if (value < info.clamp.min) return stored(type, info.clamp.min);
    return value > info.clamp.max ? stored(type, info.clamp.max) : value;
  };
  // A clamp's bound can round to the far side of the other end.
  const auto [low, high] = std::minmax({finish(result - tolerance), finish(result + tolerance)});
  return {low, high};
}

// Ties round upward.
double divide_rounded(double sum, Int64 divisor) {
  const Int64 numerator = (2 * static_cast<Int64>(sum)) + divisor;
  const Int64 truncated = numerator / (2 * divisor);
  return static_cast<double>(numerator % (2 * divisor) < 0 ? truncated - 1 : truncated);
}

Allowed get_allowed_quantized(const TensorInfo& input, const Quantization& output, const PoolingInfo& info,
                              const Reductions& reductions, Int64 divisor) {
  const bool is_16_bit = input.type == DataType::QS16;
  const double value_count = is_16_bit ? 65536 : 256;
  const double lowest = input.type == DataType::QU8 ? 0 : -value_count / 2;

  // The result is in units of the output's scale, relative to its zero point.
  double steps = 0;
  double slack = 0;
  if (input.quantization != output || info.type == PoolingType::L2) {
    steps = compute_exact_result(info.type, reductions, divisor) * input.quantization.scale / output.scale;
    slack = is_16_bit ? 0.05 : 0.01;
  } else {
    steps = info.type == PoolingType::Max ? reductions.max : divide_rounded(reductions.sum, divisor);
  }
  steps = std::clamp(steps, double{info.clamp.min} / output.scale, double{info.clamp.max} / output.scale);
  const auto quantize = [&](double value) {
    return std::clamp(std::floor(value + 0.5) + output.zero_point, lowest, lowest + value_count - 1);
  };
  return {quantize(steps - slack), quantize(steps + slack)};
}

}  // namespace

bool Allowed::contains(double value) const {
  return std::isnan(low) ? std::isnan(value) : low <= value && value <= high;
}

std::optional<Dims> reference_shape(const Dims& input, const PoolingInfo& info) {
  const Dims shape = make_axes(input, info).output_shape;
  if (std::ranges::min(shape) < 1) return std::nullopt;
  return shape;
}

Expected reference_pooling(const TensorInfo& input, const std::vector<double>& values, const PoolingInfo& info,
                           const Quantization& output) {
  const Axes axes = make_axes(input.shape, info);
  const auto plane_size = static_cast<std::size_t>(axes.size[0] * axes.size[1] * axes.size[2]);
  const bool is_float_type = is_float(input.type);
  Expected expected{.shape = axes.output_shape};
  expected.values.reserve(expected.shape.elements());
  for (std::size_t plane = 0; plane < values.size(); plane += plane_size) {
    for (const Window& depth : axes.windows[0]) {
      for (const Window& height : axes.windows[1]) {
        for (const Window& width : axes.windows[2]) {
          const Box box{&depth, &height, &width};
          const Reductions reductions =
              reduce_window(&values[plane], is_float_type ? 0 : input.quantization.zero_point, axes, box);
          const Int64 divisor = get_divisor(info, box);
          expected.values.push_back(is_float_type ? get_allowed_floats(input.type, info, reductions, divisor)
                                                  : get_allowed_quantized(input, output, info, reductions, divisor));
          if (info.type == PoolingType::Max) expected.indices.push_back(static_cast<std::int32_t>(reductions.index));
        }
      }
    }
  }
  return expected;
}

}  // namespace tarn::test

// Splits a pooling into passes whose windows are short, and which have enough outputs to fill a GPU.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/arithmetic.h"
#include "core/data_type.h"
#include "core/error.h"
#include "core/kernels/pooling/gles/pass.h"

namespace tarn::pooling::gles {
namespace {

using Axes = PerAxis<PassAxis>;

// The cost of writing and rereading one intermediate value, in taps.
constexpr double kIntermediateCost = 4;
// Below this limit, a float represents a quantized sum plus the 0.5 that rounds it.
constexpr double kMaxExactFloatSum = 1 << 23;

double to_double(std::int64_t value) { return static_cast<double>(value); }

double count_outputs(const Axes& axes) {
  return std::transform_reduce(axes.begin(), axes.end(), 1.0, std::multiplies<>(),
                               [](const PassAxis& axis) { return to_double(axis.outputs()); });
}

// Coalesces the axes of a global pooling into X, as far as the strides allow.
void coalesce_global_axes(Axes& axes, TensorView& input) {
  for (const AxisIndex axis : {kX, kY, kZ}) {
    const std::int64_t size = axes[axis].windows.input;
    axes[axis].windows = {.input = size, .size = size};
    WindowAxis& run = axes[kX].windows;
    if (axis == kX || (run.input > 1 && input.byte_strides[axis] != run.input * input.byte_strides[kX])) continue;
    if (axis == kZ && axes[kY].windows.input > 1) continue;
    if (run.input == 1) input.byte_strides[kX] = input.byte_strides[axis];
    run.input = run.size = run.input * size;
    axes[axis] = make_pointwise_axis(1);
    input.byte_strides[axis] = 0;
  }
}

// Returns whether X and Y are cheaper in one pass than in two.
bool should_fuse_xy(const Axes& axes) {
  const std::int64_t taps = axes[kX].taps() * axes[kY].taps();
  const bool has_long_runs = axes[kLane].outputs() == 1 && axes[kX].taps() >= 8;
  if (taps > 64 || has_long_runs || (axes[kX].windows.adaptive && axes[kY].windows.adaptive && taps > 9)) return false;
  const double rows = to_double(axes[kY].windows.input) / to_double(axes[kY].outputs());
  return to_double(taps) <= (rows * (to_double(axes[kX].taps()) + kIntermediateCost)) + to_double(axes[kY].taps()) + 2;
}

// Max is idempotent, so a window is the maximum of a few overlapping shorter ones. Adjacent outputs share those, and
// they are split recursively, so the cost grows with the logarithm of the window size.
std::vector<PassAxis> split_overlapping(const PassAxis& full) {
  constexpr std::int64_t kMaxUnsplitTaps = 16;
  const WindowAxis& axis = full.windows;
  if (axis.adaptive || axis.size <= kMaxUnsplitTaps) return {full};
  const auto part_count = std::min<std::int64_t>(8, std::llround(std::sqrt(axis.size)));
  const std::int64_t spacing = axis.size / part_count;
  WindowAxis first{.input = axis.input, .size = axis.size - ((part_count - 1) * spacing), .dilation = axis.dilation};
  first.pad_begin = std::min(axis.pad_begin, first.span() - 1);
  const std::int64_t last_start = ((axis.output - 1) * axis.stride) - axis.pad_begin + axis.span() - first.span();
  first.output = std::min(last_start, axis.input - 1) + first.pad_begin + 1;
  const PassAxis second{.windows = {.input = first.output,
                                    .output = axis.output,
                                    .size = part_count,
                                    .stride = axis.stride,
                                    .dilation = spacing * axis.dilation,
                                    .pad_begin = axis.pad_begin - first.pad_begin}};
  std::vector<PassAxis> passes = split_overlapping({.windows = first});
  passes.push_back(second);
  double cost = -kIntermediateCost * to_double(axis.output);
  for (const PassAxis& pass : passes) cost += to_double(pass.outputs()) * (to_double(pass.taps()) + kIntermediateCost);
  if (cost < to_double(axis.output) * to_double(full.taps())) return passes;
  return {full};
}

// Builds the passes' axes. Every axis that a pass does not pool keeps its size.
class PassBuilder {
 public:
  PassBuilder(const Axes& full, DataType type)
      : vector_lanes_(kVec4Bytes / static_cast<std::int64_t>(element_size(type))) {
    std::ranges::transform(full, current_.begin(),
                           [](const PassAxis& axis) { return make_pointwise_axis(axis.windows.input); });
    // This limit keeps a chunk's quantized sum exact in a float, and an 8-bit sum within 16 bits.
    max_taps_ = is_quantized(type) ? kMaxTaps / 2 : kMaxTaps;
  }

  void add_xy(const PassAxis& x, const PassAxis& y) {
    current_[kX] = x;
    current_[kY] = y;
    finish_pass();
  }

  // Splits the window into chunks if it is too long, or if there would be too few invocations.
  void add(AxisIndex axis, PassAxis pooled) {
    const std::int64_t taps = pooled.taps();
    const bool is_run = axis == kX && current_[kLane].outputs() == 1;
    current_[axis] = pooled;
    const double invocations = count_outputs(current_) / to_double(is_run ? 1 : vector_lanes_);
    const std::int64_t loads = is_run ? taps / vector_lanes_ : taps;
    std::int64_t chunk_count = ceil_div(taps, max_taps_);
    if (loads > 64)
      chunk_count = std::max(
          chunk_count, std::min<std::int64_t>(std::llround(std::ceil(kTargetInvocations / invocations)), loads / 12));
    if (chunk_count == 1) return finish_pass();

    current_[axis].chunk_taps = round_up(ceil_div(taps, chunk_count), is_run ? vector_lanes_ : 1);
    current_[axis].chunk_count = chunk_count = ceil_div(taps, current_[axis].chunk_taps);
    finish_pass();
    const std::int64_t windows = pooled.windows.output;
    add(axis,
        {.windows = {.input = windows * chunk_count, .output = windows, .size = chunk_count, .stride = chunk_count}});
  }

  [[nodiscard]] const std::vector<Axes>& passes() const { return passes_; }

 private:
  void finish_pass() {
    passes_.push_back(current_);
    for (PassAxis& axis : current_) axis = make_pointwise_axis(axis.outputs());
  }

  std::int64_t vector_lanes_;
  std::int64_t max_taps_;
  Axes current_{};
  std::vector<Axes> passes_;
};

std::vector<Axes> split_windows(const Axes& full, PoolingType type, DataType element) {
  PassBuilder builder(full, element);
  // Shrinking axes go first, so that no intermediate is larger than both the input and the output.
  std::vector<AxisIndex> order{kX, kY, kZ};
  std::ranges::sort(order, {},
                    [&](AxisIndex axis) { return std::pair{full[axis].outputs() > full[axis].windows.input, axis}; });
  const bool is_xy_fused = should_fuse_xy(full);
  for (const AxisIndex axis : order) {
    if (full[axis].is_pointwise()) continue;
    if (is_xy_fused && axis != kZ) {
      if (axis == kY || full[kY].is_pointwise()) builder.add_xy(full[kX], full[kY]);
      continue;
    }
    const bool may_overlap = type == PoolingType::Max;
    for (const PassAxis& part : may_overlap ? split_overlapping(full[axis]) : std::vector{full[axis]}) {
      builder.add(axis, part);
    }
  }
  return builder.passes().empty() ? std::vector{full} : builder.passes();
}

// A staged input's border holds the identity, so the shaders can read it without bounds checks.
void extend_into_border(const TensorInfo& input, Pass& pass) {
  const PerAxis<std::int64_t> bordered = get_axis_sizes(including_border(input));
  for (const AxisIndex axis : {kX, kY, kZ}) {
    WindowAxis& windows = pass.axes[axis].windows;
    pass.src.origin -= windows.pad_begin * pass.src.byte_strides[axis];
    windows.input = bordered[axis];
    windows.pad_begin = 0;
  }
}

// The part of the divisor that is the same for every window goes into `divisor`.
void set_divisor(const PoolingGeometry& geometry, Pass& last) {
  if (geometry.divisor != 0) {
    last.divisor = geometry.divisor;
    return;
  }
  for (const AxisIndex index : {kX, kY, kZ}) {
    WindowAxis axis = geometry.axes.at(kZ - index);
    const std::int64_t first = geometry.get_divisor_factor(axis, 0);
    if (!axis.adaptive &&
        (axis.output == 1 || std::min(first, geometry.get_divisor_factor(axis, axis.output - 1)) == axis.size)) {
      last.divisor *= first;
      continue;
    }
    if (!geometry.exclude_padding) {
      axis.input += axis.pad_begin + axis.pad_end;
      axis.pad_begin = 0;
    }
    if (axis.input > INT32_MAX) {
      throw_error(StatusCode::Unsupported, "an axis has {} elements with its padding, and GLES can count {}",
                  axis.input, INT32_MAX);
    }
    last.axes[index].divisor_windows = axis;
  }
}

// Chooses the arithmetic for up to `tap_count` taps and a divisor of up to `divisor`.
Reduction choose_reduction(const PoolingProblem& problem, double tap_count, double divisor) {
  const TensorInfo& input = problem.input.info;
  if (problem.geometry.type == PoolingType::Max) return Reduction::Max;
  if (is_float(input.type)) return Reduction::Sum;
  // A root need not be exact, but float sums are too inaccurate for 16-bit results.
  if (problem.geometry.type == PoolingType::L2)
    return input.type == DataType::QS16 ? Reduction::WideSum : Reduction::Sum;
  const IntegerRange range = get_integer_range(input.type);
  const std::int32_t zero_point = input.quantization.zero_point;
  const double max_magnitude = std::max(range.highest - zero_point, zero_point - range.lowest);
  return (tap_count * max_magnitude) + divisor < kMaxExactFloatSum ? Reduction::Sum : Reduction::WideSum;
}

TensorView reserve_intermediate(const Axes& axes, const TensorInfo& input, DataType type, Plan& plan) {
  TensorInfo info{.shape = {axes[kBatch].outputs()}, .type = type, .layout = input.layout};
  if (input.layout == Layout::NCHW) info.shape.push_back(axes[kPlane].outputs());
  for (const AxisIndex axis : {kZ, kY, kX}) info.shape.push_back(axes[axis].outputs());
  if (input.layout == Layout::NHWC) info.shape.push_back(axes[kLane].outputs());
  return make_view(plan.temporary(align_rows(info)), true);
}

void set_intermediate_output(const PoolingProblem& problem, Pass& pass, Plan& plan) {
  const TensorInfo& input = problem.input.info;
  pass.dst_format = pass.reduction == Reduction::Max ? input : TensorInfo{};
  const bool has_two_words = problem.indices || pass.reduction == Reduction::WideSum;
  pass.dst = reserve_intermediate(pass.axes, input, has_two_words ? DataType::S32 : pass.dst_format.type, plan);
  if (has_two_words) pass.aux_dst = reserve_intermediate(pass.axes, input, DataType::S32, plan);
}

void set_final_output(const PoolingProblem& problem, Pass& last) {
  const TensorInfo& output = problem.output.info;
  last.dst = make_view(problem.output, problem.has_padded_output);
  last.dst_format = output;
  if (problem.indices) last.aux_dst = make_view(*problem.indices);
  last.takes_root = problem.geometry.type == PoolingType::L2;
  last.clamp = problem.geometry.clamp;
  if (is_quantized(output.type))
    last.rescale = double{problem.input.info.quantization.scale} / output.quantization.scale;
  if (last.reduction != Reduction::Max) set_divisor(problem.geometry, last);
}

std::vector<Pass> plan_reduction(const PoolingProblem& problem, Plan& plan) {
  const PoolingGeometry& geometry = problem.geometry;
  Axes full;
  std::ranges::transform(get_axis_sizes(problem.input.info), full.begin(), make_pointwise_axis);
  for (const AxisIndex axis : {kX, kY, kZ}) full[axis].windows = geometry.axes.at(kZ - axis);
  Pass next{.src = make_view(problem.input),
            .src_format = problem.input.info,
            .squares_input = geometry.type == PoolingType::L2};
  if (geometry.is_global()) coalesce_global_axes(full, next.src);

  const std::vector<Axes> pass_axes = split_windows(full, geometry.type, problem.input.info.type);
  std::vector<Pass> passes;
  double tap_count = 1;
  for (const Axes& axes : pass_axes) {
    Pass& pass = passes.emplace_back(next);
    pass.axes = axes;
    for (const PassAxis& axis : axes) tap_count *= to_double(axis.taps());
    const bool is_last = &axes == &pass_axes.back();
    pass.reduction = choose_reduction(problem, tap_count,
                                      is_last ? to_double(std::max(geometry.max_tap_count(), geometry.divisor)) : 0);
    if (is_last) {
      set_final_output(problem, pass);
    } else {
      set_intermediate_output(problem, pass, plan);
    }
    next = {.src = pass.dst, .aux_src = pass.aux_dst, .src_format = pass.dst_format};
  }
  if (problem.has_identity_border && passes.size() == 1 && !geometry.is_global())
    extend_into_border(problem.input.info, passes[0]);
  return passes;
}

}  // namespace

std::vector<Pass> plan_passes(const PoolingProblem& problem, Plan& plan) {
  if (!is_requantizing_max(problem)) return plan_reduction(problem, plan);
  const auto [maximum, average] = split_requantizing_max(problem, get_gles_pooling_backend(), plan);
  std::vector<Pass> passes = plan_reduction(maximum, plan);
  passes.push_back(plan_reduction(average, plan).front());
  return passes;
}

}  // namespace tarn::pooling::gles

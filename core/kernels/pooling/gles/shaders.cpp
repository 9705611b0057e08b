// Chooses the shader for each pass, and which operands to stage so that a fast shader applies.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "core/arithmetic.h"
#include "core/format.h"
#include "core/kernels/pooling/gles/pass.h"

namespace tarn {
namespace pooling::gles {
namespace {

constexpr std::string_view kChannels = "channels";
constexpr std::string_view kTiles = "tiles";
constexpr std::string_view kRows = "rows";
constexpr std::string_view kRuns = "runs";
constexpr std::string_view kScalar = "scalar";
constexpr std::string_view kHalving = "WINDOW=HALVING";
constexpr std::string_view kAnyWindow = "WINDOW=ANY";
constexpr std::string_view kUnaligned = "UNALIGNED=1";

ShaderVariant make_typed_variant(std::string_view shader, const Pass& pass) {
  const DataType type = pass.src.type;
  std::string_view name = to_string(type);
  if (is_quantized(type)) name = type == DataType::QS16 ? "Q16" : "Q8";
  return {tarn::format("pool_{}", shader),
          {pass.reduction == Reduction::Max ? "OP=MAX" : "OP=SUM", tarn::format("TYPE={}", name)}};
}

void swap_axes(Pass& pass, AxisIndex a, AxisIndex b) {
  std::swap(pass.axes[a], pass.axes[b]);
  std::swap(pass.src.byte_strides[a], pass.src.byte_strides[b]);
  std::swap(pass.dst.byte_strides[a], pass.dst.byte_strides[b]);
}

// Returns whether every row along `row` starts at a multiple of `bytes`.
bool are_rows_aligned(const TensorView& view, AxisIndex row, std::int64_t bytes) {
  for (std::size_t axis = 0; axis < kAxisCount; ++axis) {
    if (axis != row && view.byte_strides[axis] % bytes != 0) return false;
  }
  return view.origin % bytes == 0;
}

bool is_contiguous_axis(const TensorView& view, AxisIndex axis) {
  return view.byte_strides[axis] == view.element_bytes();
}

// Returns whether the destination's rows can be stored as aligned vectors of `bytes`.
bool can_store_vectors(const Pass& pass, AxisIndex row, std::int64_t bytes) {
  const std::int64_t length =
      round_up(pass.axes[row].outputs() * pass.dst.element_bytes(), pass.dst.row_alignment_bytes);
  return is_contiguous_axis(pass.dst, row) && are_rows_aligned(pass.dst, row, std::min(bytes, kVec4Bytes)) &&
         length % bytes == 0;
}

// Returns whether the divisions that locate an axis's taps are exact in floats.
bool has_exact_float_indexing(const PassAxis& axis) {
  const auto is_exact = [](const WindowAxis& windows) {
    if (windows.adaptive) return (windows.input + 1) * (windows.output + 1) < kExactQuotientLimit;
    return windows.dilation == 1 || windows.span() + windows.dilation < kExactQuotientLimit;
  };
  return (axis.chunk_count == 1 || axis.outputs() < kExactQuotientLimit) && is_exact(axis.windows) &&
         is_exact(axis.divisor_windows.value_or(WindowAxis{}));
}

// Returns whether a shader can advance from one window to the next by a constant stride.
bool has_uniform_windows(const PassAxis& axis) {
  const WindowAxis& windows = axis.windows;
  return axis.chunk_count == 1 && !windows.adaptive &&
         std::max(windows.span(), windows.stride * windows.dilation) < kExactQuotientLimit;
}

// WINDOW is documented in core/shaders/pool_pass.glsl.
std::string_view choose_window_define(const Pass& pass) {
  constexpr std::int64_t kMaxDivisor = 256;
  const auto is_small = [&](const PassAxis& axis, std::int64_t stride) {
    const WindowAxis& windows = axis.windows;
    return has_uniform_windows(axis) && windows.stride == stride && windows.dilation == 1 &&
           (windows.size == 2 || windows.size == 3);
  };
  const bool is_single_pass = !pass.squares_input && !pass.takes_root && pass.src.type == pass.dst.type &&
                              pass.axes[kZ].is_pointwise() && !pass.axes[kZ].divisor_windows &&
                              !pass.axes[kLane].divisor_windows;
  if (is_single_pass && pass.src.type != DataType::QS16 && pass.divisor <= kMaxDivisor) {
    if (is_small(pass.axes[kX], 2) && is_small(pass.axes[kY], 2)) return kHalving;
    if (is_small(pass.axes[kX], 1) && is_small(pass.axes[kY], 1) && pass.axes[kY].windows.size == 3)
      return "WINDOW=SLIDING";
  }
  return kAnyWindow;
}

// Chooses the longest strips that leave enough invocations.
void choose_strip_rows(Launch& launch) {
  constexpr std::int64_t kMaxStripRows = 16;
  constexpr std::int64_t kMaxStrideBytes = std::int64_t{1} << 20;
  const Pass& pass = launch.pass;
  const WindowAxis& windows = pass.axes[kY].windows;
  // A strip must not span much more of a storage block than one window does.
  const std::int64_t stride_bytes = std::max(pass.src.byte_strides[kY] * windows.stride, pass.dst.byte_strides[kY]);
  if (stride_bytes > kMaxStrideBytes / windows.dilation) return;
  std::int64_t tiles = 1;
  for (std::size_t axis = 0; axis < kAxisCount; ++axis) tiles *= ceil_div(pass.axes[axis].outputs(), launch.tile[axis]);
  // The shader's three accumulators serve a longer strip only if at most three windows overlap.
  const std::int64_t max_rows = windows.size <= 3 * windows.stride ? kMaxStripRows : 3;
  const std::int64_t outputs = ceil_div(windows.output, windows.dilation);
  const std::int64_t length = std::clamp<std::int64_t>(tiles / kTargetInvocations, 1, max_rows);
  launch.tile[kY] = ceil_div(outputs, ceil_div(outputs, length));
  if (launch.tile[kY] > 1) launch.y_spacing = windows.dilation;
}

std::optional<Launch> try_channels(Pass pass) {
  // In NCHW the columns can be the lanes, if the pass does not pool them.
  const bool uses_columns = pass.axes[kLane].outputs() == 1 && pass.axes[kX].is_pointwise();
  if (uses_columns) swap_axes(pass, kLane, kX);
  // The shader pools X and Y, and shares rows between the windows along Y.
  if (!pass.axes[kZ].is_pointwise()) swap_axes(pass, kY, kZ);
  if (!has_uniform_windows(pass.axes[kY]) || (pass.axes[kY].is_pointwise() && has_uniform_windows(pass.axes[kX])))
    swap_axes(pass, kX, kY);

  Launch launch{.variant = make_typed_variant(kChannels, pass), .pass = pass, .row = kLane};
  const std::int64_t element_bytes = pass.src.element_bytes();
  std::int64_t vector = pass.reduction == Reduction::Max || element_bytes == 4 ? kVec4Bytes : 8;
  if (pass.squares_input && element_bytes == 1) {
    launch.variant.defines[0] = "OP=SQUARES";
    vector = 4;
  }
  if (!pass.axes[kZ].is_pointwise() || !has_uniform_windows(pass.axes[kY]) || !is_contiguous_axis(pass.src, kLane)) {
    return std::nullopt;
  }
  const bool aligned = are_rows_aligned(pass.src, kLane, vector) &&
                       can_store_vectors(pass, kLane, vector / element_bytes * pass.dst.element_bytes());
  // Columns are staged instead, as UNALIGNED can halve a G610's occupancy.
  const bool has_unaligned = !uses_columns && vector > 4 && pass.src.type != DataType::QS16;
  if (!aligned && !(has_unaligned && can_store_vectors(pass, kLane, 4))) return std::nullopt;
  // This occurs only after a pass along the columns, which produces F32 sums.
  if (pass.axes[kLane].divisor_windows) launch.variant.defines.emplace_back("LANES_VARY=1");
  launch.tile[kLane] = vector / element_bytes;
  launch.variant.defines.emplace_back(aligned ? choose_window_define(pass) : kAnyWindow);
  if (!aligned) launch.variant.defines.emplace_back(kUnaligned);
  choose_strip_rows(launch);
  return launch;
}

std::optional<Launch> try_tiles(const Pass& pass) {
  const std::int64_t channels = pass.axes[kLane].outputs();
  const auto is_tiled = [](const PassAxis& axis) {
    return axis.windows.size == 2 && axis.windows.pad_begin == 0 && axis.windows.end_overhang() == 0 &&
           !axis.divisor_windows;
  };
  // Returns whether the rows have contiguous pixels, and are aligned to `elements` or to a vec4.
  const auto has_aligned_rows = [&](TensorView view, std::int64_t elements) {
    const bool has_contiguous_pixels =
        view.byte_strides[kX] == channels * view.element_bytes() && (channels == 1 || is_contiguous_axis(view, kLane));
    view.byte_strides[kLane] = 0;
    return has_contiguous_pixels && are_rows_aligned(view, kX, std::min(elements * view.element_bytes(), kVec4Bytes));
  };
  if (choose_window_define(pass) != kHalving || !is_tiled(pass.axes[kX]) || !is_tiled(pass.axes[kY]) ||
      !(channels == 1 || (channels == 3 && pass.reduction == Reduction::Sum)) || pass.axes[kX].outputs() % 4 != 0 ||
      !has_aligned_rows(pass.src, 8) || !has_aligned_rows(pass.dst, 4)) {
    return std::nullopt;
  }
  Launch launch{.variant = make_typed_variant(kTiles, pass), .pass = pass, .tile = {channels, 4, 1, 1, 1, 1}};
  launch.variant.defines.emplace_back(kHalving);
  launch.variant.defines.push_back(tarn::format("CHANNELS={}", channels));
  choose_strip_rows(launch);
  return launch;
}

// The shader visits every tap along X, including those in the padding.
std::optional<Launch> try_rows(Pass pass) {
  if (!pass.axes[kZ].is_pointwise()) swap_axes(pass, kY, kZ);
  const PassAxis& x = pass.axes[kX];
  const std::int64_t max_stride = pass.src.type == DataType::QS16 ? 2 : 3;
  if (pass.axes[kLane].outputs() > 1 || x.windows.stride > max_stride || x.windows.size > kMaxTaps ||
      !has_uniform_windows(x) || !has_uniform_windows(pass.axes[kY]) || !pass.axes[kZ].is_pointwise() ||
      !is_contiguous_axis(pass.src, kX) || !can_store_vectors(pass, kX, 4)) {
    return std::nullopt;
  }
  Launch launch{.variant = make_typed_variant(kRows, pass), .pass = pass, .row = kX};
  launch.tile[kX] = 4;
  if (x.windows.stride == 3) launch.variant.defines.emplace_back("STRIDE=3");
  launch.variant.defines.emplace_back(choose_window_define(pass));
  choose_strip_rows(launch);
  return launch;
}

std::optional<Launch> try_runs(const Pass& pass) {
  const PassAxis& x = pass.axes[kX];
  if (!pass.axes[kY].is_pointwise() || !pass.axes[kZ].is_pointwise() || !is_contiguous_axis(pass.src, kX) ||
      x.windows.dilation > 1 || x.taps() < 6) {
    return std::nullopt;
  }
  return Launch{.variant = make_typed_variant(kRuns, pass), .pass = pass};
}

Launch choose_shader(const Pass& pass) {
  const bool is_huge = !std::ranges::all_of(pass.axes, has_exact_float_indexing);
  if (!is_huge && !pass.aux_dst && pass.reduction != Reduction::WideSum) {
    if (std::optional<Launch> launch = try_tiles(pass)) return *launch;
    if (std::optional<Launch> launch = try_channels(pass)) return *launch;
    if (std::optional<Launch> launch = try_rows(pass)) return *launch;
    if (std::optional<Launch> launch = try_runs(pass)) return *launch;
  }
  constexpr std::array<const char*, 3> kDefines{"OP=MAX", "OP=SUM", "OP=WIDE_SUM"};
  return {.variant = {"pool_scalar",
                      {kDefines.at(static_cast<std::size_t>(pass.reduction)), is_huge ? "HUGE=1" : "HUGE=0"}},
          .pass = pass,
          .packs_word = true};
}

std::string_view get_shader_name(const Launch& launch) {
  return std::string_view(launch.variant.shader).substr(std::string_view("pool_").size());
}

std::vector<Launch> make_launches(const PoolingProblem& problem, Plan& plan) {
  std::vector<Launch> launches;
  for (const Pass& pass : plan_passes(problem, plan)) launches.push_back(choose_shader(pass));
  return launches;
}

// The steps are named after the first pass, which reads the most data.
void plan_kernels(const PoolingProblem& problem, Plan& plan) {
  const std::vector<Launch> launches = make_launches(problem, plan);
  for (std::size_t i = 0; i < launches.size(); ++i) {
    std::string name = tarn::format("pooling: {}", get_shader_name(launches[0]));
    if (i > 0) name += tarn::format(", pass {} ({})", i + 1, get_shader_name(launches[i]));
    plan.add(std::move(name), make_kernel(launches[i], launches[i].packs_word ? 4 : 2, plan.target().limits));
  }
}

constexpr std::array kKernels{kChannels, kTiles, kRows, kRuns, kScalar};

// Estimates a Mali-G52's cycles for one output or vector. The constants are fitted to `scripts/check-mali cycles`.
double estimate_tile_cycles(const Launch& launch) {
  const auto taps = [&](AxisIndex axis) { return static_cast<double>(launch.pass.axes[axis].taps()); };
  const std::string_view shader = get_shader_name(launch);
  if (shader == kScalar) return 6 + (1.2 * taps(kX) * taps(kY) * taps(kZ));
  if (shader == kRuns) return 12 + (taps(kX) * static_cast<double>(launch.pass.src.element_bytes()) / 10);
  if (shader == kTiles) return 5 * static_cast<double>(launch.tile[kLane]);

  const auto strip = static_cast<double>(launch.tile[kY]);
  const double stride = std::min(taps(kY), static_cast<double>(launch.pass.axes[kY].windows.stride));
  const bool shares_rows = shader == kChannels || choose_window_define(launch.pass) != kAnyWindow;
  const double rows = shares_rows ? stride + ((taps(kY) - stride) / strip) : taps(kY);
  if (shader == kChannels) {
    return launch.variant.defines.back() == kUnaligned ? 5 + (rows * 2.3 * taps(kX)) : 2 + (rows * 1.3 * taps(kX));
  }
  return 2 + (rows * (launch.pass.axes[kX].windows.stride == 3 ? 7 * std::ceil(taps(kX) / 3) : 4 + (taps(kX) / 2)));
}

// The estimate excludes staging.
double estimate_pooling_cycles(const PoolingProblem& problem) {
  Plan scratch({});
  double total = 0;
  for (const Launch& launch : make_launches(problem, scratch)) {
    double cycles = estimate_tile_cycles(launch);
    for (std::size_t i = 0; i < kAxisCount; ++i) {
      cycles *= static_cast<double>(ceil_div(launch.pass.axes[i].outputs(), i == kY ? 1 : launch.tile[i]));
    }
    total += cycles;
  }
  return total;
}

// tensor_shift has a cost for each vec4, and for each contiguous run that it gathers.
double estimate_staging_cycles(const TensorInfo& info) {
  const std::size_t inner = info.shape.size() - 1;
  const std::int64_t run_length = get_strides(info)[inner] == 1 ? info.shape[inner] : 1;
  const std::int64_t vectors = ceil_div(run_length * static_cast<std::int64_t>(element_size(info.type)), kVec4Bytes);
  const std::int64_t cycles = info.shape.elements() / run_length * ((8 * vectors) + 4);
  return static_cast<double>(cycles);
}

// The scalar shader supports any strides, so an operand is staged only if that is cheaper.
PoolingStaging choose_staging(const PoolingProblem& problem) {
  if (problem.indices) return {};
  double best_cost = estimate_pooling_cycles(problem);
  PoolingStaging best;
  for (const auto& [input, output] : {std::pair{true, false}, {false, true}, {true, true}}) {
    PoolingProblem staged = problem;
    double cost = 0;
    const auto stage = [&](Operand& operand) {
      cost += estimate_staging_cycles(operand.info);
      operand = {kWorkspaceSlot, align_rows(dense(operand.info))};
    };
    if (input) stage(staged.input);
    if (output) stage(staged.output);
    staged.has_padded_output = output;
    cost += estimate_pooling_cycles(staged);
    if (cost < best_cost) {
      best_cost = cost;
      best = {.input = input, .output = output};
    }
  }
  return best;
}

constexpr PoolingBackend kBackend{kKernels, choose_staging, align_rows, plan_kernels};

}  // namespace
}  // namespace pooling::gles

const PoolingBackend& get_gles_pooling_backend() { return pooling::gles::kBackend; }

}  // namespace tarn

#include <algorithm>
#include <iterator>
#include <numeric>
#include <span>

#include "core/kernels/loop_axes.h"
#include "core/kernels/tensor_shift/region.h"

namespace tarn {
namespace {

// The PARAMETERS block of runs.glsl.
struct RunParameters {
  using Axes = std::array<std::array<std::int32_t, 4>, Dims::kCapacity>;
  Axes run_axes{};
  Axes chunk_axes{};
  std::int32_t run_rank = 0;
  std::int32_t chunk_rank = 0;
  std::int32_t invocation_count = 0;
  std::int32_t run_bytes = 0;
  std::uint32_t pattern_low = 0;
  std::uint32_t pattern_high = 0;
  std::int32_t input_origin = 0;
};

// Indices into LoopAxis::strides_bytes.
enum CopyOperand : std::uint8_t { kOutput, kInput };

// A RegionWrite in bytes, with its axes merged and sorted by the output's strides, innermost first.
struct CopyLoops {
  std::int64_t element_bytes;
  std::int64_t output_offset;
  std::int64_t input_offset;
  std::vector<LoopAxis> axes{};

  [[nodiscard]] bool has_contiguous_rows() const {
    return !axes.empty() && axes[0].strides_bytes[kOutput] == element_bytes &&
           axes[0].strides_bytes[kInput] == element_bytes;
  }
};

CopyLoops make_copy_loops(const RegionWrite& write) {
  const auto bytes = static_cast<std::int64_t>(element_size(write.type));
  // A constant has no layout, so the output's is used, which lets the most axes merge.
  const RegionLayout& input = write.input ? *write.input : write.output;
  std::vector<LoopAxis> axes(write.shape.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    axes[i] = {write.shape[i], {write.output.strides[i] * bytes, input.strides[i] * bytes}};
  }
  return {bytes, write.output.origin * bytes, input.origin * bytes, merge_loop_axes(axes)};
}

CopyLoops slice_loops(CopyLoops loops, const Box& box) {
  for (std::size_t i = 0; i < loops.axes.size(); ++i) {
    loops.output_offset += box.origin[i] * loops.axes[i].strides_bytes[kOutput];
    loops.input_offset += box.origin[i] * loops.axes[i].strides_bytes[kInput];
    loops.axes[i].size = box.size[i];
  }
  loops.axes = merge_loop_axes(loops.axes);
  return loops;
}

bool is_vec4_aligned(const CopyLoops& loops) {
  if (!loops.has_contiguous_rows()) return false;
  std::int64_t bits = loops.output_offset | loops.input_offset | (loops.axes[0].size * loops.element_bytes);
  for (std::size_t i = 1; i < loops.axes.size(); ++i)
    bits |= loops.axes[i].strides_bytes[kOutput] | loops.axes[i].strides_bytes[kInput];
  return bits % kVec4Bytes == 0;
}

// If a dispatch fits its storage blocks, its counts and addresses fit in 32 bits. Intermediate sums may wrap.
std::int32_t to_int32(std::int64_t value) { return static_cast<std::int32_t>(value); }

RunParameters::Axes make_axis_uniforms(LoopAxis inner, std::span<const LoopAxis> axes) {
  RunParameters::Axes uniforms{};
  for (std::size_t i = 0; i < axes.size(); inner = axes[i++]) {
    uniforms[i] = {to_int32(inner.size), gles_reciprocal(inner.size),
                   to_int32(axes[i].strides_bytes[kOutput] - (inner.size * inner.strides_bytes[kOutput])),
                   to_int32(axes[i].strides_bytes[kInput] - (inner.size * inner.strides_bytes[kInput]))};
  }
  return uniforms;
}

std::uint64_t replicate_element(std::uint64_t element, std::int64_t bytes) {
  for (; bytes < 8; bytes *= 2) element |= element << (8 * bytes);
  return element;
}

GlesDispatch make_region_dispatch(const CopyLoops& loops, const RegionWrite& write) {
  auto axis = loops.axes.begin();
  const std::int64_t chunk_bytes = loops.element_bytes * (loops.has_contiguous_rows() ? (axis++)->size : 1);
  // A run includes every chunk that is contiguous in the output, so only its two ends can share a word with another.
  const auto first_chunk_axis = axis;
  std::int64_t run_bytes = chunk_bytes;
  while (axis != loops.axes.end() && axis->strides_bytes[kOutput] == run_bytes) run_bytes *= (axis++)->size;
  const std::span chunk_axes(first_chunk_axis, axis);
  const std::span run_axes(axis, loops.axes.end());

  std::int64_t run_count = 1;
  std::int64_t alignment = kVec4Bytes;
  for (const LoopAxis& loop : run_axes) {
    run_count *= loop.size;
    alignment = std::gcd(alignment, loop.strides_bytes[kOutput]);
  }
  const std::int64_t max_start_in_vec4 = kVec4Bytes - alignment + (loops.output_offset % alignment);
  const std::int64_t vec4s_per_run = ceil_div(max_start_in_vec4 + run_bytes, kVec4Bytes);
  const std::uint64_t pattern = replicate_element(write.constant, loops.element_bytes);
  RunParameters parameters{.run_axes = make_axis_uniforms({vec4s_per_run, {0, 0}}, run_axes),
                           .chunk_axes = make_axis_uniforms({chunk_bytes, {1, 1}}, chunk_axes),
                           .run_rank = to_int32(std::ssize(run_axes)),
                           .chunk_rank = to_int32(std::ssize(chunk_axes)),
                           .invocation_count = to_int32(run_count * vec4s_per_run),
                           .run_bytes = to_int32(run_bytes),
                           .pattern_low = static_cast<std::uint32_t>(pattern),
                           .pattern_high = static_cast<std::uint32_t>(pattern >> 32)};

  const auto get_byte_range = [&](std::int64_t start, CopyOperand operand) {
    ByteRange range{start, start + loops.element_bytes};
    for (const LoopAxis& loop : loops.axes)
      (loop.strides_bytes[operand] < 0 ? range.begin : range.end) += (loop.size - 1) * loop.strides_bytes[operand];
    return range;
  };
  const ByteRange input = get_byte_range(loops.input_offset, kInput);
  parameters.input_origin = to_int32(loops.input_offset - input.begin);
  GlesDispatch dispatch{.buffers = {{write.output.slot, get_byte_range(loops.output_offset, kOutput), true}},
                        .uniforms = to_uniform_words(parameters),
                        .groups = {ceil_div(run_count * vec4s_per_run, kGlesGroupSize), 1, 1}};
  if (write.input) dispatch.buffers.push_back({write.input->slot, input});
  // An invocation makes one load per chunk of its vec4, and one store.
  dispatch.cost = run_count * vec4s_per_run * (1 + (write.input ? ceil_div(kVec4Bytes, chunk_bytes) : 0));
  return dispatch;
}

std::vector<GlesDispatch> make_region_dispatches(const CopyLoops& loops, const RegionWrite& write,
                                                 const GlesLimits& limits) {
  Dims shape;
  for (const LoopAxis& axis : loops.axes) shape.push_back(axis.size);
  // Rows are split at multiples of a vec4, which keeps an aligned copy aligned.
  Dims granularity = Dims::filled(shape.size(), 1);
  if (loops.has_contiguous_rows()) granularity[0] = kVec4Bytes / loops.element_bytes;
  return split_into_blocks(shape, granularity, limits,
                           [&](const Box& box) { return make_region_dispatch(slice_loops(loops, box), write); });
}

}  // namespace

GlesKernel make_gles_region_kernel(const std::vector<RegionWrite>& writes, const GlesLimits& limits) {
  GlesKernel kernel{.variant = {"fill_border"}};
  bool is_aligned = true;
  for (const RegionWrite& write : writes) {
    const CopyLoops loops = make_copy_loops(write);
    is_aligned = is_aligned && is_vec4_aligned(loops);
    if (write.input) kernel.variant = {"tensor_shift", {is_aligned ? "ALIGNED=1" : "ALIGNED=0"}};
    std::ranges::move(make_region_dispatches(loops, write, limits), std::back_inserter(kernel.dispatches));
  }
  return kernel;
}

}  // namespace tarn

// The kernels for global pooling.

#include <numeric>

#include "core/kernels/pooling/cpu/kernels.h"

namespace tarn::pooling {
namespace {

// Reduces one-channel planes, with vectors along the pixels.
class PlaneKernel final : public PoolingKernel {
 public:
  using PoolingKernel::PoolingKernel;

  [[nodiscard]] WorkRange get_work_range() const override {
    return {.item_count = problem().outputs[kImage],
            .step = get_plane_pixel_count(problem()) > kMaxSumTerms ? 4 : kernels_->lanes,
            .item_bytes = problem().element_bytes(),
            .estimated_cost = problem().estimated_cost()};
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* /*scratch*/) const noexcept override {
    const Index plane_stride_bytes = input_stride(kImage);
    kernels_->reduce_horizontal(
        make_invariants(arguments),
        {arguments.inputs[0] + (begin * plane_stride_bytes), arguments.outputs[0] + (begin * problem().element_bytes()),
         end - begin, plane_stride_bytes, get_plane_pixel_count(problem()), get_plane_tap_counts(problem())});
  }

 private:
  const Microkernels* kernels_ = &problem().get_microkernels(problem().arithmetic);
};

// A plane is reshaped into rows of a few vectors. Each chunk of rows is reduced to one row of partials.
struct ChunkLayout {
  explicit ChunkLayout(const CpuProblem& problem) {
    const Microkernels& kernels = problem.get_microkernels(problem.arithmetic);
    const Index block_lanes = 4 * kernels.lanes;
    const Index pixels = get_plane_pixel_count(problem);
    const Index channels = problem.channels();
    // A row of one block stays in registers. Any other row is best streamed in order, so it should be long.
    if (problem.type == DataType::F32 && block_lanes % channels != 0) stream = find_stream(kernels, 1, 1, false);
    if (problem.has_contiguous_rows(problem.input_byte_strides) && (channels < block_lanes || stream != nullptr)) {
      row_pixels = block_lanes / std::gcd(block_lanes, channels);
      while (stream != nullptr && row_pixels * channels < 4 * block_lanes) row_pixels *= 2;
      const Index max_lanes = (stream != nullptr ? 64 : 8) * block_lanes;
      while (row_pixels > 1 &&
             (row_pixels * 8 > pixels || row_pixels * channels > max_lanes || 2 * row_pixels > kMaxSumTerms))
        row_pixels /= 2;
    }
    lanes = row_pixels * channels;
    rows = pixels / row_pixels;
    chunk_rows = std::clamp<Index>(
        std::max((64 << 10) / (lanes * problem.element_bytes()), rows / (kMaxSumTerms * kMaxSumTerms) + 1), 32,
        kMaxSumTerms);
    chunk_count = ceil_div(rows, chunk_rows);

    // Only the sum over many chunks can overflow 32 bits.
    const bool is_quantized_sum = problem.geometry.type == PoolingType::Average && is_quantized(problem.type);
    const bool needs_double = problem.geometry.type != PoolingType::Max && chunk_count > kMaxSumTerms * kMaxSumTerms;
    const Arithmetic final_arithmetic = needs_double ? Arithmetic::DoubleSum : problem.arithmetic;
    chunk_kernels = &problem.get_microkernels(is_quantized_sum ? Arithmetic::Sum : final_arithmetic);
    final_kernels = &problem.get_microkernels(final_arithmetic);
    // Carries have the layout of partials only if they are full vectors.
    if (lanes % kernels.lanes != 0 || lanes < 2 * block_lanes || chunk_kernels != &kernels) stream = nullptr;
    group_count = ceil_div(chunk_count, kMaxSumTerms);
    groups_offset = round_up(chunk_count * row_bytes(), kCacheLine);
    image_bytes = groups_offset + round_up((group_count + 2) * lanes * final_kernels->partial_bytes, kCacheLine);
    index_offset_bytes = problem.outputs[kImage] * image_bytes;
  }

  [[nodiscard]] Index row_bytes() const { return lanes * chunk_kernels->partial_bytes; }

  Index row_pixels = 1;
  Index lanes;
  Index rows;
  Index chunk_rows;
  Index chunk_count;
  Index group_count;
  // Each image has one row for each chunk, one for each group of chunks, and two for the final reduction.
  Index groups_offset;
  Index image_bytes;
  Index index_offset_bytes;
  const Microkernels* chunk_kernels;
  const Microkernels* final_kernels;
  // If this is not null, it merges a chunk's other rows into the partials of its first row.
  Microkernel<Stream> stream = nullptr;
};

class ChunkKernel final : public PoolingKernel {
 public:
  using PoolingKernel::PoolingKernel;

  [[nodiscard]] WorkRange get_work_range() const override {
    return {.item_count = problem().outputs[kImage] * chunks_.chunk_count,
            .estimated_cost = problem().estimated_cost()};
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* /*scratch*/) const noexcept override {
    const Index row_stride_bytes = chunks_.row_pixels * input_stride(kWidth);
    for (Index item = begin; item < end; ++item) {
      const Index image = item / chunks_.chunk_count;
      const Index chunk = item % chunks_.chunk_count;
      const Index row = chunk * chunks_.chunk_rows;
      const Index rows = std::min(chunks_.chunk_rows, chunks_.rows - row);
      const Invariants invariants = make_invariants(arguments, chunks_.index_offset_bytes);
      const std::byte* const src = arguments.inputs[0] + (image * input_stride(kImage)) + (row * row_stride_bytes);
      std::byte* const partials = arguments.outputs[0] + (image * chunks_.image_bytes) + (chunk * chunks_.row_bytes());
      const Index first_rows = chunks_.stream != nullptr ? 1 : rows;
      chunks_.chunk_kernels->reduce.input_to_partials(
          invariants, {.lines = {src, partials, chunks_.lanes}, .columns = {first_rows, row_stride_bytes}});
      if (first_rows == rows) continue;
      chunks_.stream(invariants,
                     {.lines = {src + row_stride_bytes, partials, chunks_.lanes, {rows - 1, row_stride_bytes}},
                      .carries = &partials,
                      .carry_count = 1,
                      .carry_out = partials});
    }
  }

 private:
  ChunkLayout chunks_{problem()};
};

// Reduces an image's partials within groups, then across groups, then along the row together with the tail pixels.
class ChunkMergeKernel final : public PoolingKernel {
 public:
  using PoolingKernel::PoolingKernel;

  [[nodiscard]] WorkRange get_work_range() const override {
    return {.item_count = problem().outputs[kImage], .estimated_cost = static_cast<double>(chunks_.index_offset_bytes)};
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* /*scratch*/) const noexcept override {
    constexpr std::size_t kPartialsOperand = 2;
    const Stages<BoxReduction>& reduce = chunks_.final_kernels->reduce;
    const Index row_bytes = chunks_.lanes * chunks_.final_kernels->partial_bytes;
    const Index chunked_pixels = chunks_.rows * chunks_.row_pixels;
    const Index tail_pixels = get_plane_pixel_count(problem()) - chunked_pixels;
    const Invariants invariants = make_invariants(arguments, chunks_.index_offset_bytes);

    for (Index image = begin; image < end; ++image) {
      std::byte* const partials = arguments.outputs[kPartialsOperand] + (image * chunks_.image_bytes);
      std::byte* const group_partials = partials + chunks_.groups_offset;
      for (Index group = 0; group < chunks_.group_count; ++group) {
        reduce_group(invariants, partials + (group * kMaxSumTerms * chunks_.row_bytes()),
                     std::min(kMaxSumTerms, chunks_.chunk_count - (group * kMaxSumTerms)),
                     group_partials + (group * row_bytes));
      }
      std::byte* last_row = group_partials;
      if (chunks_.group_count > 1) {
        last_row += chunks_.group_count * row_bytes;
        reduce.partials_to_partials(invariants, {.lines = {group_partials, last_row, chunks_.lanes},
                                                 .columns = {chunks_.group_count, row_bytes}});
      }
      const std::byte* const tail =
          invariants.input + (image * input_stride(kImage)) + (chunked_pixels * input_stride(kWidth));
      reduce.input_to_partials(invariants, {.lines = {tail, last_row + row_bytes, tail_pixels * problem().channels()}});
      reduce.partials_to_output(
          invariants,
          {.lines = {last_row, arguments.outputs[0] + (image * output_stride(kImage)), problem().channels()},
           .columns = {chunks_.row_pixels + tail_pixels, problem().channels() * chunks_.final_kernels->partial_bytes},
           .tap_counts = get_plane_tap_counts(problem())});
    }
  }

 private:
  void reduce_group(Invariants invariants, const std::byte* partials, Index rows, std::byte* result) const {
    const BoxReduction args{.lines = {partials, result, chunks_.lanes}, .columns = {rows, chunks_.row_bytes()}};
    if (chunks_.chunk_kernels == chunks_.final_kernels)
      return chunks_.final_kernels->reduce.partials_to_partials(invariants, args);
    Epilogue widening = problem().epilogue;
    widening.input_type = DataType::S32;
    invariants.epilogue = &widening;
    chunks_.final_kernels->reduce.input_to_partials(invariants, args);
  }

  ChunkLayout chunks_{problem()};
};

}  // namespace

bool can_reduce_planes(const CpuProblem& problem) {
  // A few large planes use the chunks kernel instead, so that every thread has work.
  const Index max_pixels = problem.outputs[kImage] < 8 ? 4 * kMaxSumTerms : 4 * kMaxSumTerms * kMaxSumTerms;
  return is_strided_global(problem) && problem.channels() == 1 &&
         problem.has_contiguous_rows(problem.input_byte_strides) &&
         problem.output_byte_strides[kImage] == problem.element_bytes() &&
         get_plane_pixel_count(problem) <= max_pixels &&
         problem.get_microkernels(problem.arithmetic).reduce_horizontal != nullptr;
}

void plan_planes(SelectionState& state, Plan& plan) {
  add_step("planes", std::make_unique<PlaneKernel>(std::move(state.problem)), state.request, plan);
}

bool can_reduce_chunks(const CpuProblem& problem) {
  return is_strided_global(problem) && get_plane_pixel_count(problem) > kMaxSumTerms;
}

void plan_chunks(SelectionState& state, Plan& plan) {
  const PoolingProblem& request = state.request;
  const CpuProblem& problem = state.problem;
  const Operand partials =
      plan.temporary({.shape = {request.indices ? 2 : 1, problem.outputs[kImage], ChunkLayout(problem).image_bytes / 4},
                      .type = DataType::S32});
  plan.add(format_step_name("chunks", plan), std::make_unique<ChunkKernel>(problem), {request.input}, {partials});
  add_step("chunks, total", std::make_unique<ChunkMergeKernel>(problem), request, plan, partials);
}

}  // namespace tarn::pooling

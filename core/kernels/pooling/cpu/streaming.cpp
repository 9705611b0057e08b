// The streaming kernel reduces small windows, reading each input row once and in order, which suits the prefetcher.

#include <span>

#include "core/kernels/pooling/cpu/kernels.h"
#include "core/kernels/pooling/cpu/tiling.h"

namespace tarn::pooling {
namespace {

// The maximum number of rows that a window may share with the previous one.
constexpr Index kMaxCarriedRows = 15;

Index count_carried_rows(const PoolingAxis& height) {
  return height.output == 1 || height.size - height.stride <= 1 ? 1 : static_cast<Index>(height.size - 1);
}

// Reshapes a strided global pooling to a single column, which streams one pixel at a time.
CpuProblem reshape_to_column(CpuProblem problem) {
  if (!is_strided_global(problem)) return problem;
  PoolingGeometry geometry = problem.geometry;
  const TapCounts tap_counts = get_plane_tap_counts(problem);
  problem.geometry.divisor = tap_counts.divisor;
  problem.axes = {PoolingAxis(geometry, {}, false),
                  PoolingAxis(geometry, {.input = tap_counts.read, .size = tap_counts.read}, false),
                  PoolingAxis(geometry, {}, false)};
  problem.input_byte_strides[kHeight] = problem.input_byte_strides[kWidth];
  return problem;
}

// A work item is a row of outputs. A range of rows is computed in vertical strips.
class StreamingKernel final : public PoolingKernel {
 public:
  StreamingKernel(CpuProblem cpu_problem, int threads)
      : PoolingKernel(reshape_to_column(std::move(cpu_problem))), threads_(threads) {
    choose_strip();
    carry_stride_bytes_ =
        strip_pixels_ * ceil_div(strip_channels_, small_kernels().lanes) * small_kernels().carry_bytes;
  }

  [[nodiscard]] WorkRange get_work_range() const override {
    const Extent& outputs = problem().outputs;
    const Index rows = outputs[kImage] * outputs[kDepth] * outputs[kHeight];
    const Index min_rows = std::min(outputs[kHeight], 8 * count_carried_rows(problem().axis(kHeight)));
    const auto section_bytes = static_cast<Index>(problem().axis(kWidth).runs().size() * sizeof(RowSection));
    // Each range rereads the rows that it shares with the previous one, so the cost is halved to use fewer threads.
    return {.item_count = rows,
            .step = std::min(ceil_div<Index>(rows, threads_), min_rows),
            .estimated_cost = problem().estimated_cost() / 2,
            .scratch_bytes = carry_bytes() + section_bytes};
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* scratch) const noexcept override {
    const Invariants invariants = make_invariants(arguments);
    const Extent& outputs = problem().outputs;
    Tile tile;
    for (Index item = begin; item < end; item += tile[kHeight].size()) {
      const Index row = item % outputs[kHeight];
      const Index z = item / outputs[kHeight] % outputs[kDepth];
      const Index image = item / outputs[kHeight] / outputs[kDepth];
      tile[kHeight] = {row, std::min({row + (end - item), row + strip_rows_, outputs[kHeight]})};
      const std::byte* input = arguments.inputs[0] + (image * input_stride(kImage)) +
                               (static_cast<Index>(problem().axis(kDepth).valid_taps(z).first) * input_stride(kDepth));
      std::byte* output = arguments.outputs[0] + (image * output_stride(kImage)) + (z * output_stride(kDepth));
      for (Index column = 0; column < outputs[kWidth]; column += strip_pixels_) {
        tile[kWidth] = {column, std::min(column + strip_pixels_, outputs[kWidth])};
        for (Index channel = 0; channel < outputs[kChannel]; channel += strip_channels_) {
          tile[kChannel] = {channel, std::min(channel + strip_channels_, outputs[kChannel])};
          pool_strip(invariants, tile, make_sections(tile, scratch + carry_bytes()),
                     input + (channel * input_stride(kChannel)), output + (channel * output_stride(kChannel)), scratch);
        }
      }
    }
  }

 private:
  // The part of each row that one run of windows covers.
  struct RowSection {
    Stream args;
    Index src_offset;
    Index dst_offset;
    Index taps;
    Index divisor_factor;
    // A cache of the last microkernel selected, indexed by stores_output, with the arguments' key.
    std::array<Microkernel<Stream>, 2> microkernels{};
    std::array<Index, 2> keys{-1, -1};
  };

  [[nodiscard]] Index carry_bytes() const { return count_carried_rows(problem().axis(kHeight)) * carry_stride_bytes_; }

  std::span<RowSection> make_sections(const Tile& tile, std::byte* memory) const {
    const PoolingAxis& width = problem().axis(kWidth);

    const Index line_bytes = tile[kChannel].size() * problem().element_bytes();
    auto* const sections = reinterpret_cast<RowSection*>(memory);
    RowSection* next = sections;
    Index carry_offset = 0;
    width.for_each_run(tile[kWidth], [&](const WindowRun& columns) {
      Lines lines{.lanes = tile[kChannel].size(),
                  .inner = {columns.outputs, columns.outputs == 1 ? 0 : columns.stride * input_stride(kWidth),
                            output_stride(kWidth)}};
      if (lines.inner.src_stride_bytes == line_bytes && output_stride(kWidth) == line_bytes)
        lines.lanes *= std::exchange(lines.inner.count, 1);
      const TapLoop taps{0, problem().get_tap_stride_bytes(kWidth)};
      const Stream args{.lines = lines, .taps = taps, .carry_offset = carry_offset};
      std::construct_at(next++,
                        RowSection{args, columns.first * input_stride(kWidth), columns.output * output_stride(kWidth),
                                   columns.taps, columns.divisor_factor});
      carry_offset += lines.inner.count * ceil_div(lines.lanes, small_kernels().lanes) * small_kernels().carry_bytes;
    });
    return {sections, next};
  }

  // A window shares only its last rows with the next one, and each of those has its own row of carries. The other rows
  // are merged into the first row's carries as they are read.
  void pool_strip(const Invariants& invariants, const Tile& tile, std::span<RowSection> sections,
                  const std::byte* input, std::byte* output, std::byte* carry_buffer) const {
    const PoolingAxis& height = problem().axis(kHeight);
    const Index row_stride_bytes = input_stride(kHeight);
    const auto slot_count = static_cast<std::uint32_t>(count_carried_rows(height));
    const Index top = height.get_input_range(tile[kHeight]).begin;
    const auto get_slot = [&](Index row) {
      if (slot_count == 1) return carry_buffer;
      return carry_buffer + (static_cast<std::uint32_t>(row - top) % slot_count * carry_stride_bytes_);
    };
    std::array<const std::byte*, kMaxCarriedRows> carries;
    Index first_unread_row = top;
    height.for_each_run(tile[kHeight], [&](const WindowRun& rows) {
      for (RowSection& section : sections)
        section.args.tap_counts =
            problem().make_tap_counts(rows.taps * section.taps, rows.divisor_factor * section.divisor_factor);
      for (Index i = 0; i < rows.outputs; ++i) {
        const Index first = rows.first + (i * rows.stride);
        const Index end = first + rows.taps;
        const Index next_first =
            height.output == 1 ? end : static_cast<Index>(((rows.output + i + 1) * height.stride) - height.pad_begin);
        Index pending_count = 0;
        Index row = first;
        for (; row < std::min(first_unread_row, end); ++row) carries[pending_count++] = get_slot(row);
        while (true) {
          const bool has_input = row < end;
          const bool is_shared = has_input && row >= next_first;
          const bool stores_output = row + 1 >= end;
          const Index merged_count = is_shared && !stores_output ? 0 : pending_count;
          const Index row_count =
              !is_shared && !stores_output && pending_count == 1 ? std::min(next_first, end - 1) - row : 1;
          std::byte* const carry_out = get_slot(is_shared ? row : first);
          const Index key = (4 * merged_count) + (is_shared ? 2 : 0) + (has_input ? 1 : 0);
          for (RowSection& section : sections) {
            Stream& args = section.args;
            args.lines.src = input + ((has_input ? row : first) * row_stride_bytes) + section.src_offset;
            args.lines.dst = output + ((rows.output + i) * output_stride(kHeight)) + section.dst_offset;
            args.lines.outer = {row_count, row_stride_bytes};
            args.taps.count = has_input ? section.taps : 0;
            args.carries = carries.data();
            args.carry_count = merged_count;
            args.stores_output = stores_output;
            args.carries_own_row = is_shared;
            args.carry_out = carry_out;
            if (std::exchange(section.keys[stores_output], key) != key) {
              section.microkernels[stores_output] = select_microkernel(args);
            }
            section.microkernels[stores_output](invariants, args);
          }
          if (stores_output) break;
          if (!is_shared) pending_count = 0;
          carries[pending_count++] = carry_out;
          row += row_count;
        }
        first_unread_row = end;
      }
    });
  }

  [[nodiscard]] Microkernel<Stream> select_microkernel(const Stream& args) const {
    if (!small_kernels().has_masks && args.lines.lanes < small_kernels().lanes) return small_kernels().stream;
    const Microkernel<Stream> fixed =
        find_stream(small_kernels(), args.taps.count, args.carry_count, args.stores_output);
    return fixed != nullptr ? fixed : small_kernels().stream;
  }

  // A strip is narrow enough that its carries stay in L1, together with the rows being read.
  void choose_strip() {
    constexpr Index kCacheBytes = 44 << 10;
    constexpr double kStripBytes = 1 << 20;
    const PoolingAxis& height = problem().axis(kHeight);
    const PoolingAxis& width = problem().axis(kWidth);
    const Index block = 4 * small_kernels().lanes;
    const double lane_bytes = (static_cast<double>(count_carried_rows(height) * small_kernels().carry_bytes) /
                               static_cast<double>(small_kernels().lanes)) +
                              ((width.inputs_per_output() + 1) * static_cast<double>(problem().element_bytes()));
    const auto lanes = std::max(block, static_cast<Index>(kCacheBytes / lane_bytes));
    // Adjacent strips read their shared columns twice, so a large channel count is split before the width gets too
    // small.
    const Index shared_windows = std::max<Index>(0, static_cast<Index>((width.span() - width.stride) / width.stride));
    const Index min_pixels = std::min(problem().outputs[kWidth], std::max<Index>(1, shared_windows));

    const Extent& outputs = problem().outputs;
    strip_channels_ =
        std::min(outputs[kChannel], round_up(get_balanced_size(outputs[kChannel], lanes / min_pixels), block));
    strip_pixels_ = get_balanced_size(outputs[kWidth], std::max(min_pixels, lanes / strip_channels_));
    const double row_bytes = static_cast<double>(strip_pixels_ * strip_channels_ * problem().element_bytes()) *
                             ((height.inputs_per_output() * width.inputs_per_output()) + 1);
    strip_rows_ = get_balanced_size(
        outputs[kHeight], std::max(16 * count_carried_rows(height), static_cast<Index>(kStripBytes / row_bytes)));
  }

  int threads_;
  Index strip_rows_ = 0;
  Index strip_pixels_ = 0;
  Index strip_channels_ = 0;
  Index carry_stride_bytes_;
};

}  // namespace

Microkernel<Stream> find_stream(const Microkernels& kernels, Index taps, Index carries, bool stores_output) {
  for (const FixedStream& fixed : kernels.fixed_streams) {
    if (fixed.taps == taps && fixed.carries == carries && fixed.stores_output == stores_output) return fixed.run;
  }
  return nullptr;
}

double estimate_streaming_cost(const CpuProblem& problem) {
  const Microkernels* kernels = problem.small_window_kernels;
  const PoolingAxis& height = problem.axis(kHeight);
  const PoolingAxis& width = problem.axis(kWidth);
  if (kernels == nullptr || kernels->stream == nullptr) return kInfiniteCost;
  auto vectors = static_cast<double>(ceil_div(problem.channels(), kernels->lanes));
  if (!kernels->has_masks && problem.channels() < kernels->lanes) vectors *= 4;
  const bool has_fixed = kernels->fixed_streams.count != 0;
  // For narrower types or few channels, storing the carries costs more than it saves.
  if (is_strided_global(problem)) {
    return has_fixed && problem.type == DataType::F32 && vectors >= 16
               ? vectors * static_cast<double>(problem.max_tap_count())
               : kInfiniteCost;
  }
  if (problem.axis(kDepth).size != 1 || height.adaptive || height.dilation != 1 ||
      count_carried_rows(height) > kMaxCarriedRows)
    return kInfiniteCost;
  // If windows share no rows, carries save nothing.
  if (height.size <= height.stride) return kInfiniteCost;
  // Sliding also reads in memory order, provided that a pixel is one block.
  if (can_slide(problem) && (!has_fixed || vectors <= (problem.type == DataType::F32 ? 4 : 16))) return kInfiniteCost;
  const Index row_vectors = problem.outputs[kWidth] * problem.channels() / kernels->lanes;
  if (width.stride == 1 && !width.adaptive && problem.has_contiguous_rows(problem.input_byte_strides) &&
      problem.has_contiguous_rows(problem.output_byte_strides)) {
    vectors = std::min(vectors, (static_cast<double>(row_vectors) + (8. * static_cast<double>(width.runs().size()))) /
                                    static_cast<double>(problem.outputs[kWidth]));
  }
  if (can_slide(problem)) return 0.9 * estimate_direct_cost(problem);
  const double rows = std::min(height.inputs_per_output(), static_cast<double>(height.size));
  // The generic microkernel spends about as much again on branches.
  const bool fixed =
      std::ranges::any_of(kernels->fixed_streams, [&](const FixedStream& stream) { return stream.taps == width.size; });
  if (!fixed) vectors *= problem.channels() < 4 * kernels->lanes ? 2 : 1.25;
  return (20 / static_cast<double>(problem.outputs[kWidth]) * rows) +
         vectors * ((rows * static_cast<double>(width.size + 1)) + static_cast<double>(count_carried_rows(height)));
}

void plan_streaming(SelectionState& state, Plan& plan) {
  add_step("streaming", std::make_unique<StreamingKernel>(std::move(state.problem), plan.target().threads),
           state.request, plan);
}

}  // namespace tarn::pooling

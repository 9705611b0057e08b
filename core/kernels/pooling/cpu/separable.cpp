// The separable kernel supports any pooling. It reduces one axis at a time, in tiles whose partials stay in the cache.

#include <span>

#include "core/error.h"
#include "core/kernels/pooling/cpu/kernels.h"
#include "core/kernels/pooling/cpu/passes.h"
#include "core/kernels/transpose/transpose.h"
#include "core/tensor_validation.h"

namespace tarn::pooling {
namespace {

// The axis that vectors run along while the width is pooled. With too few channels, the tile is transposed.
enum class VectorAxis { Channels, Images, Rows };

const Microkernels& choose_microkernels(const CpuProblem& problem) {
  const bool needs_double =
      problem.geometry.type != PoolingType::Max &&
      std::ranges::any_of(problem.axes, [](const PoolingAxis& axis) { return axis.size > kMaxSumTerms; });
  return problem.get_microkernels(needs_double ? Arithmetic::DoubleSum : problem.arithmetic);
}

// An axis upsamples if it has a huge padding, or more adaptive bins than inputs.
bool is_upsampling(const PoolingAxis& axis) { return axis.output > 2 * axis.input; }

// Returns at least one dimension to pool. Upsampling ones come last, or the partials could far exceed both tensors.
std::vector<std::size_t> order_passes(const CpuProblem& problem) {
  std::vector<std::size_t> order;
  for (const bool is_upsampled : {false, true}) {
    for (std::size_t i = kDepth; i < kChannel; ++i) {
      if (!problem.axis(i).is_pointwise() && is_upsampling(problem.axis(i)) == is_upsampled) order.push_back(i);
    }
  }
  if (order.empty()) order.push_back(kWidth);
  return order;
}

VectorAxis choose_vector_axis(const CpuProblem& problem, const Microkernels& kernels) {
  const PoolingAxis& width = problem.axis(kWidth);
  const bool is_row_contiguous = problem.has_contiguous_rows(problem.input_byte_strides) &&
                                 problem.has_contiguous_rows(problem.output_byte_strides);
  const Index images = problem.outputs[kImage];
  const Index rows = problem.outputs[kDepth] * problem.outputs[kHeight];
  // At stride 1, a contiguous row coalesces into one long line.
  const bool can_coalesce = is_row_contiguous && width.stride == 1 && !width.adaptive &&
                            !TilePasses::uses_scan(width) && width.output >= 4 * kernels.lanes;
  if (2 * problem.channels() > kernels.lanes || width.is_pointwise() || can_coalesce) return VectorAxis::Channels;
  if (problem.channels() == 1 && is_row_contiguous && problem.arithmetic != Arithmetic::MaxWithIndices &&
      images >= kernels.lanes && (TilePasses::uses_scan(width) || width.input < 4 * kernels.lanes)) {
    return VectorAxis::Images;
  }
  return images * rows >= 4 && std::ranges::is_sorted(order_passes(problem)) ? VectorAxis::Rows : VectorAxis::Channels;
}

double count_elements(const Extent& size) {
  double result = 1;
  for (const Index count : size) result *= static_cast<double>(count);
  return result;
}

class SeparableKernel final : public PoolingKernel {
 public:
  explicit SeparableKernel(CpuProblem cpu_problem)
      : PoolingKernel(std::move(cpu_problem)),
        kernels_(&choose_microkernels(problem())),
        vector_axis_(choose_vector_axis(problem(), *kernels_)) {
    transpose_ = dispatch_isa(problem().isa, [&]<Isa kIsa>() {
      return select_transpose_kernel<kIsa>(vector_axis_ == VectorAxis::Images ? problem().element_bytes()
                                                                              : kernels_->partial_bytes);
    });
    const Extent tile = choose_tile();
    tiling_ = Tiling(problem().outputs, tile);
    for (std::size_t i = kDepth; i < kChannel; ++i) {
      const PoolingAxis& axis = problem().axis(i);
      if (TilePasses::uses_scan(axis))
        scan_outputs_ =
            std::max(scan_outputs_, std::min<Index>(tile[i], ceil_div(axis.size, TilePasses::get_scan_stride(axis))));
    }
    // A last pass that writes the output needs no buffer.
    const bool ends_in_output = vector_axis_ == VectorAxis::Channels && !has_epilogue_pass_;
    const std::size_t buffered = order_.size() - (ends_in_output ? 1 : 0);
    const Index buffers = vector_axis_ == VectorAxis::Channels ? std::min<Index>(static_cast<Index>(buffered), 2) : 2;
    const double bytes = buffer_bytes(tile, buffered);
    if ((4 * bytes) + (static_cast<double>(scan_outputs_) * static_cast<double>(scan_bytes())) >= kMaxBytes) {
      throw_error(StatusCode::Unsupported, "the windows need more than {} bytes of workspace", kMaxBytes);
    }
    buffer_bytes_ = round_up(static_cast<Index>(bytes), kCacheLine);
    values_bytes_ = buffers * buffer_bytes_;
  }

  [[nodiscard]] WorkRange get_work_range() const override {
    WorkRange range = tiling_.get_work_range(problem());
    range.estimated_cost *= 2;
    range.scratch_bytes = all_buffer_bytes() + (scan_outputs_ * scan_bytes());
    return range;
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* scratch) const noexcept override {
    const Invariants invariants = make_invariants(arguments, values_bytes_);
    tiling_.for_each_tile(begin, end, [&](const Tile& tile) {
      Tile input_ranges = tile;
      for (std::size_t i = kDepth; i < kChannel; ++i) input_ranges[i] = problem().axis(i).get_input_range(tile[i]);
      const TilePasses passes{problem(), *kernels_, invariants, tile, input_ranges, scratch + all_buffer_bytes()};
      BoxView input{const_cast<std::byte*>(arguments.inputs[0]), {}, problem().input_byte_strides};
      BoxView output{arguments.outputs[0], {}, problem().output_byte_strides};
      for (std::size_t i = 0; i < tile.size(); ++i) {
        input.data += input_ranges[i].begin * input.byte_strides[i];
        input.size[i] = input_ranges[i].size();
        output.data += tile[i].begin * output.byte_strides[i];
        output.size[i] = tile[i].size();
      }
      Buffers buffers{scratch, scratch + values_bytes_ - buffer_bytes_};
      if (vector_axis_ == VectorAxis::Channels) pool_channels(passes, input, output, buffers);
      if (vector_axis_ == VectorAxis::Images) pool_images(passes, input, output, buffers);
      if (vector_axis_ == VectorAxis::Rows) pool_rows(passes, input, output, buffers);
    });
  }

 private:
  // Each pass reads one buffer and writes the other.
  struct Buffers {
    std::byte* first;
    std::byte* second;

    std::byte* next() {
      std::swap(first, second);
      return first;
    }
  };

  // Any indices follow the values, in buffers of the same size.
  [[nodiscard]] Index all_buffer_bytes() const {
    return (problem().arithmetic == Arithmetic::MaxWithIndices ? 2 : 1) * values_bytes_;
  }

  [[nodiscard]] Index scan_bytes() const { return kScanVectors * kernels_->vector_bytes; }

  // Returns the size of the largest result among the first `passes` passes.
  [[nodiscard]] double buffer_bytes(const Extent& tile, std::size_t passes) const {
    Extent size = tile;
    for (std::size_t i = kDepth; i < kChannel; ++i) size[i] = problem().axis(i).get_max_input_count(tile[i]);
    double max_bytes =
        vector_axis_ == VectorAxis::Images ? count_elements(size) * static_cast<double>(problem().element_bytes()) : 0;
    const auto partial_bytes = static_cast<double>(kernels_->partial_bytes);
    // Rows become partials before they are transposed, even if they are not pooled.
    if (vector_axis_ == VectorAxis::Rows && order_.size() == 1) max_bytes = count_elements(size) * partial_bytes;
    for (const std::size_t i : std::span(order_).first(passes)) {
      size[i] = tile[i];
      max_bytes = std::max(max_bytes, count_elements(size) * partial_bytes);
    }
    return max_bytes;
  }

  // Halves the outer dimensions first, which keeps reads sequential. The minimum sizes keep vectors full, and stop the
  // overlap between tiles from dominating their work.
  [[nodiscard]] Extent choose_tile() const {
    constexpr double kBufferBytes = 24 << 10;
    const Index vector_lanes = kernels_->lanes;
    Extent min_size{vector_axis_ == VectorAxis::Images ? vector_lanes : 1, 1, 1, 16, 4 * vector_lanes};
    bool first_pass = vector_axis_ != VectorAxis::Images;
    for (const std::size_t i : order_) {
      const PoolingAxis& axis = problem().axis(i);
      const auto overlap = static_cast<Index>(axis.adaptive ? 0 : (axis.span() - 1) / axis.stride);
      if (!first_pass || TilePasses::uses_scan(axis)) min_size[i] = std::max(min_size[i], 3 * (overlap + 1));
      // Each tile along such an axis would pool the same inputs again.
      if (is_upsampling(axis) && !first_pass) min_size[i] = problem().outputs[i];
      first_pass = false;
    }
    if (vector_axis_ == VectorAxis::Rows) {
      min_size[kHeight] = std::max(min_size[kHeight], 2 * vector_lanes);
      min_size[kImage] = ceil_div(2 * vector_lanes, problem().outputs[kHeight]);
      min_size[kWidth] = std::max(min_size[kWidth], ceil_div(4 * vector_lanes, problem().channels()));
    }
    Extent tile = problem().outputs;
    for (const std::size_t i : {kImage, kDepth, kHeight, kWidth, kChannel}) {
      while (tile[i] > min_size[i] && buffer_bytes(tile, order_.size()) > kBufferBytes) {
        const Index half = ceil_div<Index>(tile[i], 2);
        if (i == kImage || i == kChannel) {
          tile[i] = round_up(half, min_size[i]);
        } else if (half >= min_size[i]) {
          tile[i] = half;
        } else {
          break;
        }
      }
    }
    return tile;
  }

  BoxView reduce_to_buffer(const TilePasses& passes, std::size_t dimension, const BoxView& input, Index outputs,
                           Buffers& buffers) const {
    Extent size = input.size;
    size[dimension] = outputs;
    const BoxView result = BoxView::dense(buffers.next(), size, kernels_->partial_bytes, true);
    passes.reduce(dimension, input, result);
    return result;
  }

  // Returns the result's view, which is in a buffer if `output.data` is null.
  BoxView pool_channels(const TilePasses& passes, BoxView current, BoxView output, Buffers& buffers) const {
    for (const std::size_t i : std::span(order_).first(order_.size() - 1))
      current = reduce_to_buffer(passes, i, current, output.size[i], buffers);
    const std::size_t last = order_.back();
    if (has_epilogue_pass_) current = reduce_to_buffer(passes, last, current, output.size[last], buffers);
    if (output.data == nullptr) output.data = buffers.next();
    has_epilogue_pass_ ? passes.finish(current, output) : passes.reduce(last, current, output);
    return output;
  }

  // Views one-channel images as the channels of one image.
  [[nodiscard]] BoxView view_as_channels(std::byte* data, const BoxView& images) const {
    Extent size = images.size;
    std::swap(size[kImage], size[kChannel]);
    return BoxView::dense(data, size, problem().element_bytes(), false);
  }

  // Calls `visit(images_address, channels_address, pixels)` for each run of pixels that is contiguous in both views.
  void for_each_contiguous_run(const BoxView& images, const BoxView& channels, const auto& visit) const {
    LoopNest nest;
    for (std::size_t i = kDepth; i < kChannel; ++i)
      nest.add({images.size[i], images.byte_strides[i], channels.byte_strides[i]});
    Lines lines{images.data, channels.data};
    nest.coalesce_lines(lines, problem().element_bytes(), channels.byte_strides[kWidth]);
    nest.run(lines, [&] { visit(const_cast<std::byte*>(lines.src), lines.dst, lines.lanes); });
  }

  void pool_images(const TilePasses& passes, const BoxView& input, const BoxView& output, Buffers& buffers) const {
    const Index images = input.size[kImage];
    const BoxView current = view_as_channels(buffers.next(), input);
    for_each_contiguous_run(input, current, [&](const std::byte* src, std::byte* dst, Index pixels) {
      transpose_({src, dst, images, pixels, input.byte_strides[kImage], current.byte_strides[kWidth]});
    });
    const BoxView results = pool_channels(passes, current, view_as_channels(nullptr, output), buffers);
    for_each_contiguous_run(output, results, [&](std::byte* dst, const std::byte* src, Index pixels) {
      transpose_({src, dst, pixels, images, results.byte_strides[kWidth], output.byte_strides[kImage]});
    });
  }

  void transpose_partials(const std::byte* src, std::byte* dst, Index rows, Index columns) const {
    const Index lane_bytes = kernels_->partial_bytes;
    for (Index offset = 0; offset < all_buffer_bytes(); offset += values_bytes_) {
      transpose_({src + offset, dst + offset, rows, columns, columns * lane_bytes, rows * lane_bytes});
    }
  }

  void pool_rows(const TilePasses& passes, BoxView current, const BoxView& output, Buffers& buffers) const {
    if (!problem().axis(kDepth).is_pointwise())
      current = reduce_to_buffer(passes, kDepth, current, output.size[kDepth], buffers);
    current = reduce_to_buffer(passes, kHeight, current, output.size[kHeight], buffers);
    const Index rows = output.size[kImage] * output.size[kDepth] * output.size[kHeight];
    const Index channels = output.size[kChannel];
    const Index lane_bytes = kernels_->partial_bytes;
    BoxView columns =
        BoxView::dense(buffers.next(), {1, 1, 1, current.size[kWidth], channels * rows}, lane_bytes, true);
    transpose_partials(current.data, columns.data, rows, current.size[kWidth] * channels);
    columns = reduce_to_buffer(passes, kWidth, columns, output.size[kWidth], buffers);
    const BoxView partials = BoxView::dense(buffers.next(), output.size, lane_bytes, true);
    transpose_partials(columns.data, partials.data, output.size[kWidth] * channels, rows);
    passes.finish(partials, output);
  }

  const Microkernels* kernels_;
  VectorAxis vector_axis_;
  TransposeKernel transpose_;
  std::vector<std::size_t> order_ = order_passes(problem());
  // A Scan can apply the epilogue only to partials, and only with a uniform divisor.
  bool has_epilogue_pass_ = TilePasses::uses_scan(problem().axis(order_.back())) &&
                            (order_.size() == 1 || !problem().has_uniform_divisor[order_.back()]);
  Tiling tiling_;
  Index buffer_bytes_;
  // The total size of the buffers that the passes write alternately.
  Index values_bytes_;
  Index scan_outputs_ = 0;
};

}  // namespace

double estimate_separable_cost(const CpuProblem& problem) {
  const Microkernels& kernels = choose_microkernels(problem);
  const VectorAxis vector_axis = choose_vector_axis(problem, kernels);
  // Partials are often wider than input elements, so they need more vectors.
  const auto count_vectors = [&](Index elements) {
    return static_cast<double>(elements * kernels.partial_bytes) / static_cast<double>(kernels.vector_bytes);
  };
  const double vectors = count_vectors(problem.channels());
  double cost = 0;
  double pixels = 1;
  for (std::size_t i = kWidth; i >= kDepth; --i) {
    const PoolingAxis& axis = problem.axis(i);
    const double taps = TilePasses::uses_scan(axis) ? 5 * axis.inputs_per_output() : static_cast<double>(axis.size);
    const bool has_partial_vectors = i == kWidth && vector_axis == VectorAxis::Channels && axis.stride != 1;
    if (!axis.is_pointwise()) cost += pixels * (taps + 3) * (has_partial_vectors ? std::max(vectors, 1.) : vectors);
    pixels *= axis.inputs_per_output();
  }
  if (vector_axis == VectorAxis::Images) cost += 4 * vectors * (pixels + 1);
  if (vector_axis == VectorAxis::Rows) cost += 4 * vectors * (problem.axis(kWidth).inputs_per_output() + 2);
  // The last term is the setup cost of one tile's passes.
  return cost + (500 / count_elements(problem.outputs) * static_cast<double>(problem.channels()));
}

void plan_separable(SelectionState& state, Plan& plan) {
  add_step("separable", std::make_unique<SeparableKernel>(std::move(state.problem)), state.request, plan);
}

}  // namespace tarn::pooling

// The lookup kernel reduces small windows over few channels, including NCHW, in one pass. Each vector of outputs
// shuffles its taps out of a short input segment. The shuffle indices encode the stride, padding and row ends.

#include <map>

#include "core/kernels/pooling/cpu/kernels.h"

namespace tarn::pooling {
namespace {

struct alignas(kCacheLine) PatternLine {
  std::array<std::byte, kCacheLine> bytes;
};

using PatternCache = std::map<std::vector<int>, std::int32_t>;

struct EncodedBand {
  TapLoop depth_taps;
  // The offsets are relative to the first depth slice that the groups read.
  std::vector<ShuffleGroup> groups;
  Loop row_groups;
  // The number of row groups in the preceding bands.
  Index first_row_group = 0;
  // The offset at which the first row group's full loads end, if they leave its image. It is 0 otherwise.
  Index overread_end = 0;
};

// The same bands serve each output slice of a run along the depth.
struct Slab {
  WindowRun depth;
  std::vector<EncodedBand> bands;
};

// A work item is one row group of one depth slice, or an image if each slice is one row group.
class LookupKernel final : public PoolingKernel {
 public:
  LookupKernel(CpuProblem cpu_problem, const LookupPlan& plan)
      : PoolingKernel(std::move(cpu_problem)), microkernel_(plan.microkernel) {
    PatternCache cache;
    for (const WindowRun& depth : problem().axis(kDepth).runs()) {
      Slab& slab = slabs_.emplace_back(Slab{depth, {}});
      row_groups_ = 0;
      for (const Band& band : plan.bands) {
        slab.bands.push_back(encode_band(band, depth, cache));
        row_groups_ += band.row_groups;
      }
    }

    Index end = ((problem().outputs[kImage] - 1) * input_stride(kImage)) + input_stride(kWidth);
    for (std::size_t i = kDepth; i < kChannel; ++i) {
      const Range readable = problem().axis(i).readable();
      if (input_stride(i - 1) != readable.size() * input_stride(i)) return;
      end += (readable.end - 1) * input_stride(i);
    }
    contiguous_end_ = end;
  }

  [[nodiscard]] WorkRange get_work_range() const override {
    const Index images = problem().outputs[kImage];
    const double cost = problem().estimated_cost();
    if (row_groups_ == 1) return {.item_count = images, .item_bytes = output_stride(kImage), .estimated_cost = cost};
    return {.item_count = images * problem().outputs[kDepth] * row_groups_, .estimated_cost = cost};
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* /*scratch*/) const noexcept override {
    if (row_groups_ == 1) return pool_images(arguments, {begin, end});
    const PoolingAxis& depth = problem().axis(kDepth);
    const Index output_depth = problem().outputs[kDepth];
    for (Index plane = begin / row_groups_; plane * row_groups_ < end; ++plane) {
      const Slab& slab = slabs_[&depth.find_run(plane % output_depth) - depth.runs().data()];
      const auto [src_offset, dst_offset] = get_plane_offsets(slab, plane / output_depth, plane % output_depth);
      for (const EncodedBand& band : slab.bands) {
        const Index item = (plane * row_groups_) + band.first_row_group;
        const Index first = std::max<Index>(0, begin - item);
        Loop row_groups = band.row_groups;
        row_groups.count = std::min(row_groups.count, end - item) - first;
        if (row_groups.count <= 0) continue;
        pool(arguments, band, src_offset + (first * row_groups.src_stride_bytes),
             dst_offset + (first * row_groups.dst_stride_bytes), row_groups);
      }
    }
  }

 private:
  [[nodiscard]] std::pair<Index, Index> get_plane_offsets(const Slab& slab, Index image, Index z) const {
    return {(image * input_stride(kImage)) + (slab.depth.get_first_tap(z) * input_stride(kDepth)),
            (image * output_stride(kImage)) + (z * output_stride(kDepth))};
  }

  void pool_images(const CpuArguments& arguments, Range images) const {
    // Images run in small blocks, so that their slices are still cached for the next slab.
    const Index block = slabs_.size() == 1 ? images.size() : 8;
    for (Index first = images.begin; first < images.end; first += block) {
      for (const Slab& slab : slabs_) {
        Loop inner{slab.depth.outputs, slab.depth.stride * input_stride(kDepth), output_stride(kDepth)};
        Loop outer{std::min(block, images.end - first), input_stride(kImage), output_stride(kImage)};
        if (outer.src_stride_bytes == inner.count * inner.src_stride_bytes &&
            outer.dst_stride_bytes == inner.count * inner.dst_stride_bytes) {
          inner.count *= std::exchange(outer.count, 1);
        }
        if (inner.count == 1) std::swap(inner, outer);
        const auto [src_offset, dst_offset] = get_plane_offsets(slab, first, slab.depth.output);
        for (Index i = 0; i < outer.count; ++i) {
          pool(arguments, slab.bands.front(), src_offset + (i * outer.src_stride_bytes),
               dst_offset + (i * outer.dst_stride_bytes), inner);
        }
      }
    }
  }

  void pool(const CpuArguments& arguments, const EncodedBand& band, Index src, Index dst, Loop iterations) const {
    const Index block_size =
        iterations.count == 1 ? 1 : get_iteration_block_size(iterations.src_stride_bytes + iterations.dst_stride_bytes);
    const auto run_iterations = [&](const FixedLookup& microkernel, Index first, Index count) {
      if (count == 0) return;
      microkernel.run(make_invariants(arguments),
                      {.src = arguments.inputs[0] + src + (first * iterations.src_stride_bytes),
                       .dst = arguments.outputs[0] + dst + (first * iterations.dst_stride_bytes),
                       .iterations = {count, iterations.src_stride_bytes, iterations.dst_stride_bytes},
                       .block_size = block_size,
                       .groups = band.groups.data(),
                       .group_count = static_cast<Index>(band.groups.size()),
                       .patterns = patterns_.front().bytes.data(),
                       .row_stride_bytes = problem().get_tap_stride_bytes(kHeight),
                       .depth_taps = band.depth_taps,
                       .columns = static_cast<Index>(problem().axis(kWidth).size)});
    };
    // A segment may extend into the following images, if they exist and are contiguous.
    Index full_count = iterations.count;
    if (band.overread_end != 0) {
      const Index slack = contiguous_end_ - src - band.overread_end;
      if (iterations.src_stride_bytes != 0)
        full_count = std::min(full_count, (slack / iterations.src_stride_bytes) + 1);
      if (slack < 0) full_count = 0;
    }
    run_iterations(*microkernel_, 0, full_count);
    run_iterations(*(small_kernels().lookups.end() - 1), full_count, iterations.count - full_count);
  }

  EncodedBand encode_band(const Band& band, const WindowRun& depth, PatternCache& cache) {
    const Index element_bytes = problem().element_bytes();
    const Index pixel_bytes = problem().channels() * element_bytes;
    const WindowRun& row_group = band.groups.front().rows;
    EncodedBand encoded{.depth_taps = {depth.taps, problem().get_tap_stride_bytes(kDepth)},
                        .groups = {},
                        .row_groups = {band.row_groups, 0, 0},
                        .first_row_group = row_groups_};
    if (band.row_groups > 1) {
      encoded.row_groups = {band.row_groups, row_group.outputs * row_group.stride * input_stride(kHeight),
                            row_group.outputs * output_stride(kHeight)};
    }
    for (const PixelGroup& group : band.groups) {
      const Index src = (group.rows.first * input_stride(kHeight)) + (group.segment * element_bytes);
      const Index stride =
          group.repeat_count == 1 ? 0 : problem().axis(kWidth).find_run(group.first % problem().outputs[kWidth]).stride;
      const Index lanes = group.pixels * problem().channels();
      encoded.groups.push_back({.src_offset = static_cast<std::int32_t>(src),
                                .dst_offset = static_cast<std::int32_t>((group.rows.output * output_stride(kHeight)) +
                                                                        (group.first * pixel_bytes)),
                                .pattern_offset = intern_pattern(group, depth, cache),
                                .repeat_count = static_cast<std::int32_t>(group.repeat_count),
                                .src_stride_bytes = static_cast<std::int32_t>(group.pixels * stride * pixel_bytes),
                                .rows = static_cast<std::uint16_t>(group.rows.taps),
                                .extent = static_cast<std::uint16_t>(group.extent),
                                .lanes = static_cast<std::uint8_t>(lanes),
                                .has_full_store = group.has_full_store});
      if (!group.is_in_bounds) {
        encoded.overread_end = std::max({encoded.overread_end, Index{1},
                                         src + ((depth.taps - 1) * encoded.depth_taps.stride_bytes) +
                                             ((group.rows.taps - 1) * problem().get_tap_stride_bytes(kHeight)) +
                                             (microkernel_->vectors * small_kernels().lanes * element_bytes)});
      }
    }
    return encoded;
  }

  std::int32_t intern_pattern(const PixelGroup& group, const WindowRun& depth, PatternCache& cache) {
    const PoolingAxis& width = problem().axis(kWidth);
    const Index channels = problem().channels();
    const Index columns = problem().outputs[kWidth];
    const Index row_stride_elements = input_stride(kHeight) / problem().element_bytes();
    const Index lanes = small_kernels().lanes;
    const auto taps = static_cast<Index>(width.size);

    std::vector<int> segment_indices(taps * lanes, -1);
    std::vector<TapCounts> tap_counts(lanes);
    std::fill_n(segment_indices.begin(), lanes, 0);
    for (Index lane = 0; lane < group.pixels * channels; ++lane) {
      const Index pixel = group.first + (lane / channels);
      const WindowRun& run = width.find_run(pixel % columns);
      const Index first = run.get_first_tap(pixel % columns);
      const Index start =
          (pixel / columns * group.rows.stride * row_stride_elements) + (lane % channels) - group.segment;
      for (Index tap = 0; tap < run.taps; ++tap) {
        segment_indices[(tap * lanes) + lane] = static_cast<int>(start + ((first + (tap * width.dilation)) * channels));
      }
      tap_counts[lane] =
          problem().make_tap_counts(depth.taps * group.rows.taps * run.taps,
                                    depth.divisor_factor * group.rows.divisor_factor * run.divisor_factor);
    }

    std::vector<int> key = segment_indices;
    for (const TapCounts& lane : tap_counts) key.insert(key.end(), {lane.read, lane.divisor});
    const std::size_t end = patterns_.size();
    const auto [entry, is_new] = cache.try_emplace(std::move(key), static_cast<std::int32_t>(end * kCacheLine));
    if (is_new) {
      const LookupPattern pattern{taps, segment_indices.data(), tap_counts.data()};
      const Index bytes = small_kernels().encode_pattern(make_invariants({}), pattern, nullptr);
      patterns_.resize(end + ceil_div(bytes, kCacheLine));
      small_kernels().encode_pattern(make_invariants({}), pattern, patterns_[end].bytes.data());
    }
    return entry->second;
  }

  const FixedLookup* microkernel_;
  std::vector<Slab> slabs_;
  std::vector<PatternLine> patterns_;
  Index row_groups_ = 0;
  // The offset of the end of the input if the input has no gaps, and 0 otherwise.
  Index contiguous_end_ = 0;
};

}  // namespace

void plan_lookup(SelectionState& state, Plan& plan) {
  add_step("lookup", std::make_unique<LookupKernel>(std::move(state.problem), state.lookups), state.request, plan);
}

}  // namespace tarn::pooling

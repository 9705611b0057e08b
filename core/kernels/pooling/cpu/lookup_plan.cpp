#include "core/kernels/pooling/cpu/kernels.h"

namespace tarn::pooling {
namespace {

// A shuffle group's setup cost is shared by a block of iterations.
constexpr double kGroupSetupCost = 24;

class LookupPlanner {
 public:
  LookupPlanner(const CpuProblem& problem, const Microkernels& kernels, const FixedLookup& microkernel)
      : problem_(problem), kernels_(kernels), microkernel_(microkernel) {}

  [[nodiscard]] LookupPlan plan() const {
    LookupPlan plan{.microkernel = &microkernel_};
    for (const WindowRun& rows : height_.runs()) plan.cost += add_bands(rows, plan.bands);

    // A list of this many groups is still small compared with L1.
    constexpr Index kMaxVectors = 128;
    if (static_cast<Index>(height_.output) * columns_ * channels_ <= kMaxVectors * kernels_.lanes) {
      Band image;
      double cost = 0;
      const Index iterations = std::min(planes_, get_iteration_block_size(plane_bytes_));
      for (const WindowRun& rows : height_.runs())
        cost += add_row_group(rows, static_cast<Index>(height_.output), iterations, image);
      if (cost <= plan.cost) plan = {{std::move(image)}, &microkernel_, cost};
    }
    plan.cost /= static_cast<double>(height_.output) * static_cast<double>(columns_);
    return plan;
  }

 private:
  // Adds row groups of the height that fills vectors best, then the remaining rows. Returns their cost.
  double add_bands(const WindowRun& rows, std::vector<Band>& bands) const {
    constexpr Index kMaxGroupRows = 8;
    std::array<Band, 2> best;
    double best_cost = kInfiniteCost;
    for (Index count = 1; count <= (can_cross_rows() ? std::min(rows.outputs, kMaxGroupRows) : 1); ++count) {
      std::array<Band, 2> pair{Band{.row_groups = rows.outputs / count}, Band{}};
      const WindowRun row_group = rows.get_subrun(rows.output, count);
      const WindowRun tail = rows.get_subrun(rows.output + (pair[0].row_groups * count), rows.outputs % count);
      const Index iterations = std::min(
          pair[0].row_groups, get_iteration_block_size(count * plane_bytes_ / static_cast<Index>(height_.output)));
      const double cost =
          (static_cast<double>(pair[0].row_groups) * add_row_group(row_group, row_group.end(), iterations, pair[0])) +
          add_row_group(tail, tail.end(), 1, pair[1]);
      if (cost < best_cost) {
        best_cost = cost;
        best = std::move(pair);
      }
    }
    for (Band& band : best) {
      if (!band.groups.empty()) bands.push_back(std::move(band));
    }
    return best_cost;
  }

  [[nodiscard]] bool can_cross_rows() const {
    return is_input_contiguous_ && is_output_contiguous_ && columns_ * channels_ < 16 * kernels_.lanes;
  }

  // Adds the pixel groups of `rows`, and returns their cost. Later groups overwrite outputs up to row `end`.
  double add_row_group(const WindowRun& rows, Index end, Index iterations, Band& band) const {
    if (!can_cross_rows() && rows.outputs > 1) {
      double cost = 0;
      for (Index y = rows.output; y < rows.end(); ++y)
        cost += add_row_group(rows.get_subrun(y, 1), end, iterations, band);
      return cost;
    }
    const auto vectors = static_cast<double>(microkernel_.vectors);
    const double taps = (1.25 * vectors * static_cast<double>(rows.taps * depth_taps_)) +
                        ((0.75 + (vectors / 4)) * static_cast<double>(width_.size));
    const double vector_cost = (microkernel_.taps == 0 ? 1.25 * taps : 0.75 * taps) + 3;
    const Index capacity = (is_output_contiguous_ ? end - rows.output : 1) * columns_ * channels_;
    double cost = 0;
    for (Index pixel = 0; pixel < rows.outputs * columns_;) {
      PixelGroup group = make_group(rows, pixel);
      if (group.pixels == 0) return kInfiniteCost;
      // Partial stores are slow, so the last group overlaps the previous one if that fills it.
      const Index last_start = rows.outputs * columns_ - (kernels_.lanes / channels_);
      if (!kernels_.has_masks && last_start >= 0 && last_start < pixel &&
          (pixel * channels_) + kernels_.lanes > capacity) {
        if (const PixelGroup full = make_group(rows, last_start); full.pixels * channels_ == kernels_.lanes)
          group = full;
      }
      fit_to_bounds(group, band.row_groups, capacity);
      cost += (static_cast<double>(group.repeat_count) *
               (vector_cost + (kernels_.has_masks || group.has_full_store ? 0 : 8))) +
              (kGroupSetupCost / static_cast<double>(iterations));
      pixel = group.first + (group.repeat_count * group.pixels);
      band.groups.push_back(group);
    }
    return cost;
  }

  // Returns the range of elements that contains a pixel's taps.
  [[nodiscard]] Range get_tap_range(const WindowRun& rows, Index pixel) const {
    const Index column = pixel % columns_;
    const WindowRun& run = width_.find_run(column);
    const Index first =
        (pixel / columns_ * rows.stride * row_stride_elements_) + (run.get_first_tap(column) * channels_);
    return {first, first + ((((run.taps - 1) * static_cast<Index>(width_.dilation)) + 1) * channels_)};
  }

  // Returns the largest group that starts at pixel `first`. It is empty if no pixel fits a segment.
  [[nodiscard]] PixelGroup make_group(const WindowRun& rows, Index first) const {
    PixelGroup group{.rows = rows, .first = first};
    Range taps = get_tap_range(rows, first);
    for (; first + group.pixels < rows.outputs * columns_ && (group.pixels + 1) * channels_ <= kernels_.lanes;
         ++group.pixels) {
      const Range next = get_tap_range(rows, first + group.pixels);
      const Range merged{std::min(taps.begin, next.begin), std::max(taps.end, next.end)};
      if (merged.size() > segment_length_) break;
      taps = merged;
    }
    group.segment = taps.begin;
    group.extent = taps.size();
    return group;
  }

  // Keeps the group's loads and stores in bounds, and repeats it along the row as far as they stay in bounds.
  void fit_to_bounds(PixelGroup& group, Index row_groups, Index capacity) const {
    const WindowRun& rows = group.rows;
    Range bounds{width_.readable().begin * channels_, width_.readable().end * channels_};
    if (is_input_contiguous_) {
      const Index last_row = rows.first + ((row_groups - 1) * rows.outputs * rows.stride) +
                             ((rows.taps - 1) * static_cast<Index>(height_.dilation));
      bounds.begin -= (rows.first - height_.readable().begin) * row_stride_elements_;
      bounds.end += (height_.readable().end - 1 - last_row) * row_stride_elements_;
    }
    group.is_in_bounds = bounds.size() >= segment_length_;
    if (const Index excess = group.segment + segment_length_ - bounds.end; group.is_in_bounds && excess > 0) {
      group.segment -= excess;
      group.extent += excess;
    }
    const Index lanes = group.pixels * channels_;
    const Index slack = capacity - (group.first * channels_) - kernels_.lanes;
    group.has_full_store = slack >= 0;

    const Index column = group.first % columns_;
    if (const WindowRun& run = width_.find_run(column); group.has_full_store && group.is_in_bounds && run.stride != 0) {
      const Index max_load_repeats = (bounds.end - segment_length_ - group.segment) / (lanes * run.stride);
      group.repeat_count = std::max<Index>(
          1, std::min({(run.end() - column) / group.pixels, max_load_repeats + 1, (slack / lanes) + 1}));
    }
  }

  const CpuProblem& problem_;
  const Microkernels& kernels_;
  const FixedLookup& microkernel_;
  const PoolingAxis& height_ = problem_.axis(kHeight);
  const PoolingAxis& width_ = problem_.axis(kWidth);
  Index depth_taps_ = static_cast<Index>(problem_.axis(kDepth).size);
  Index planes_ = problem_.outputs[kImage] * problem_.outputs[kDepth];
  Index plane_bytes_ = static_cast<Index>(problem_.estimated_cost() / static_cast<double>(planes_));
  Index channels_ = problem_.channels();
  Index columns_ = problem_.outputs[kWidth];
  Index row_stride_elements_ = problem_.input_byte_strides[kHeight] / problem_.element_bytes();
  Index segment_length_ = microkernel_.vectors * kernels_.lanes;
  bool is_input_contiguous_ =
      problem_.input_byte_strides[kHeight] == width_.readable().size() * problem_.input_byte_strides[kWidth];
  bool is_output_contiguous_ = problem_.output_byte_strides[kHeight] == columns_ * problem_.output_byte_strides[kWidth];
};

bool can_look_up(const CpuProblem& problem, const Microkernels& kernels) {
  // Each adaptive bin needs its own band or group, so a problem with very many is left to other kernels.
  constexpr std::size_t kMaxRuns = 1 << 14;
  const PoolingAxis& height = problem.axis(kHeight);
  const auto fits_int32 = [](std::int64_t rows, Index row_stride_bytes) {
    return (rows + 1) * row_stride_bytes < INT32_MAX;
  };
  return problem.channels() < kernels.lanes && problem.axis(kDepth).runs().size() <= 16 &&
         problem.has_contiguous_rows(problem.input_byte_strides) &&
         problem.has_contiguous_rows(problem.output_byte_strides) &&
         height.runs().size() * problem.axis(kWidth).runs().size() <= kMaxRuns &&
         fits_int32(height.readable().size(), problem.input_byte_strides[kHeight]) &&
         fits_int32(height.output, problem.output_byte_strides[kHeight]);
}

}  // namespace

LookupPlan make_lookup_plan(const CpuProblem& problem) {
  LookupPlan best{.cost = kInfiniteCost};
  const Microkernels* kernels = problem.small_window_kernels;
  if (kernels == nullptr || !can_look_up(problem, *kernels)) return best;
  for (const FixedLookup& microkernel : kernels->lookups) {
    const bool is_supported = microkernel.taps == 0 || (microkernel.taps == problem.axis(kWidth).size &&
                                                        microkernel.taps >= problem.axis(kHeight).size);
    if (!is_supported || !microkernel.has_full_loads) continue;
    if (LookupPlan plan = LookupPlanner(problem, *kernels, microkernel).plan(); plan.cost < best.cost)
      best = std::move(plan);
  }
  return best;
}

}  // namespace tarn::pooling

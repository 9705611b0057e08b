#include "core/kernels/frame/cpu/resampler.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

namespace tarn::frame {
namespace {

FixedColours to_fixed_point(const ColourMatrix& matrix) {
  constexpr float kWeightUnit = 1 << (15 + kSumBits - kLevelBits);
  FixedColours colours{};
  for (std::size_t row = 0; row < 3; ++row) {
    // The offset compensates for the weights' rounding error at level 128, which U and V are usually near.
    float offset = matrix[row][3];
    for (std::size_t column = 0; column < 3; ++column) {
      const float weight = std::round(matrix[row][column] * kWeightUnit);
      colours.rows[row][column] = static_cast<std::int16_t>(weight);
      offset += 128 * (matrix[row][column] - (weight / kWeightUnit));
    }
    colours.rows[row][3] = static_cast<std::int16_t>(std::round(offset * (1 << kSumBits)));
  }
  return colours;
}

auto select_vertical_kernel(const HostSource& source, const Microkernels& microkernels) {
  if (source.colours.mix == ColourMix::YuvToRgb) return microkernels.vertical_yuv_to_rgb;
  if (source.colours.mix == ColourMix::ToGrey) return microkernels.vertical_to_grey;
  return source.component_count == 1 ? microkernels.vertical_one : microkernels.vertical_three;
}

bool are_interleaved(const Component& a, const Component& b) {
  const auto [low, high] =
      std::minmax({reinterpret_cast<std::uintptr_t>(a.first), reinterpret_cast<std::uintptr_t>(b.first)});
  // The limit of one row's length prevents a load from crossing a gap between two planes.
  return a.shift_x == b.shift_x && a.row_stride == b.row_stride &&
         std::cmp_less_equal(high - low, std::min(a.pixel_stride - 1, a.row_bytes));
}

auto get_spacing(const ComponentGroup& group) {
  return std::tuple(group.extent.pixel_stride, group.extent.shift_x, group.extent.row_bytes, group.offsets);
}

}  // namespace

ResamplingTables::ResamplingTables(const Microkernels& microkernels, Index max_samples)
    : microkernels_(microkernels),
      line_taps_(static_cast<std::size_t>(max_samples) + 1),
      taps_(static_cast<std::size_t>(round_up(max_samples, microkernels.lanes))),
      weights_(taps_.size()),
      gathers_{Gather(microkernels, std::ssize(taps_)), Gather(microkernels, std::ssize(taps_))} {}

void ResamplingTables::group_components() {
  group_count_ = 0;
  for (std::size_t i = 0; i < source_.component_count; ++i) {
    const Component& component = source_.components[i];
    if (i == 0 || !are_interleaved(source_.components[i - 1], component)) groups_[group_count_++] = {component, i};
    ComponentGroup& group = groups_[group_count_ - 1];
    ++group.components;
    group.extent.first = std::min(group.extent.first, component.first);
    for (std::size_t j = 0; j < group.components; ++j) {
      group.offsets[j] =
          static_cast<std::uint8_t>(source_.components[group.first_component + j].first - group.extent.first);
    }
    group.extent.row_bytes = component.row_bytes + std::ranges::max(group.offsets);
  }
}

void ResamplingTables::set(const HostSource& source, const FrameMapping& mapping) {
  const auto get_tables_key = [this] {
    return std::tuple(mapping_, group_count_, get_spacing(groups_[0]), get_spacing(groups_[1]));
  };
  const auto last_key = get_tables_key();
  // A child that is forked during this call must not reuse tables that are half written.
  const bool had_valid_tables = has_valid_tables_.exchange(false);
  source_ = source;
  mapping_ = mapping;
  colours_ = to_fixed_point(source.colours.matrix);
  vertical_kernel_ = select_vertical_kernel(source, microkernels_);
  group_components();
  if (!had_valid_tables || get_tables_key() != last_key) compute_tables();
  has_valid_tables_ = true;
}

void ResamplingTables::compute_tables() {
  const FrameAxis lines = get_y_axis(mapping_);
  for (Index i = 0; i <= lines.samples; ++i) line_taps_[i] = compute_tap(lines, std::min<Index>(i, lines.samples - 1));
  const FrameAxis axis = get_x_axis(mapping_);
  const std::span taps(taps_.data(), static_cast<std::size_t>(round_up<Index>(axis.samples, microkernels_.lanes)));
  for (Index i = 0; i < std::ssize(taps); ++i) {
    taps[i] = compute_tap(axis, std::min<Index>(i, axis.samples - 1));
    weights_[i] = taps[i].weight;
  }
  for (std::size_t i = 0; i < std::min(group_count_, gathers_.size()); ++i) gathers_[i].plan(taps, groups_[i]);
}

Resampler::Resampler(const ResamplingTables& tables, Index begin, Index end, Scratch& scratch) : tables_(&tables) {
  const Index lanes = tables.microkernels_.lanes;
  vertical_.vectors = ceil_div(end - begin, lanes);
  vertical_.colours = tables.colours_;
  for (std::size_t i = 0; i < tables.group_count_; ++i) {
    const ComponentGroup& group = tables.groups_[i];
    tables.gathers_[i == 0 ? 0 : 1].bind_tables(begin / lanes, horizontal_[i]);
    horizontal_[i].vectors = vertical_.vectors;
    horizontal_[i].weights = &tables.weights_[begin];
    std::ranges::copy(group.offsets, std::begin(horizontal_[i].offsets));
    for (std::size_t row = 0; row < 2; ++row) {
      cached_rows_[i][row].lines = &scratch[((3 * row) + group.first_component) * vertical_.vectors * lanes];
    }
  }
}

inline void Resampler::load_rows(std::size_t index, const Tap& tap, const Tap& next) {
  const Microkernels& microkernels = tables_->microkernels_;
  const ComponentGroup& group = tables_->groups_[index];
  const std::byte* upper = group.extent.row(tap.first);
  const std::byte* lower = group.extent.row(tap.second);
  auto& [first, second] = cached_rows_[index];
  if (first.row != upper && (second.row == upper || first.row == lower)) std::swap(first, second);

  HorizontalArguments& horizontal = horizontal_[index];
  std::size_t rows = 0;
  const auto read = [&](const std::byte* row, CachedRow& cached) {
    if (cached.row == row) return;
    cached.row = row;
    if (group.extent.row_bytes < microkernels.window_bytes) {
      std::copy_n(row, group.extent.row_bytes, short_rows_[rows].data());
      row = short_rows_[rows].data();
    }
    horizontal.rows[rows] = row;
    horizontal.lines[rows++] = cached.lines;
  };
  read(upper, first);
  if (lower != upper) read(lower, second);
  horizontal.prefetch_offset = group.extent.row(next.first) - upper;
  if (rows != 0) microkernels.horizontal[group.components - 1][rows - 1](horizontal);
  for (std::size_t i = 0; i < group.components; ++i) {
    const Index line = static_cast<Index>(i) * vertical_.vectors * microkernels.lanes;
    vertical_.upper[group.first_component + i] = cached_rows_[index][0].lines + line;
    vertical_.lower[group.first_component + i] = cached_rows_[index][lower == upper ? 0 : 1].lines + line;
  }
}

void Resampler::make_line(Index line, Level* channels, Index stride) {
  const Tap& tap = tables_->line_taps_[line];
  for (std::size_t i = 0; i < tables_->group_count_; ++i) load_rows(i, tap, tables_->line_taps_[line + 1]);
  for (std::size_t i = tables_->source_.component_count; i < 3; ++i) {
    vertical_.upper[i] = vertical_.upper[0];
    vertical_.lower[i] = vertical_.lower[0];
  }
  for (Index i = 0; i < 3; ++i) vertical_.channels[i] = channels + (i * stride);
  vertical_.weight = tap.weight;
  tables_->vertical_kernel_(vertical_);
}

}  // namespace tarn::frame

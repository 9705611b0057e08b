#include "core/kernels/frame/cpu/taps.h"

#include <algorithm>

namespace tarn::frame {

Tap compute_tap(const FrameAxis& axis, Index sample) {
  const auto index = static_cast<std::int32_t>(axis.reversed ? axis.samples - 1 - sample : sample);
  // The position is exact, in units of 1 / `unit` pixels.
  const std::int32_t unit = 2 * axis.samples;
  const std::int32_t position = std::clamp((((2 * index) + 1) * axis.size) - axis.samples, 0, (axis.size - 1) * unit);
  const std::int32_t first = axis.first + (position / unit);
  const auto weight = static_cast<std::int16_t>((((position % unit) << 15) + axis.samples) / unit);
  return {first, weight == 0 ? first : first + 1, weight};
}

Gather::Gather(const Microkernels& microkernels, Index max_samples)
    : lanes_(microkernels.lanes),
      windows_(microkernels.windows),
      window_bytes_(microkernels.window_bytes),
      first_rounds_(static_cast<std::size_t>(max_samples / lanes_) + 1),
      starts_(static_cast<std::size_t>(max_samples)),
      index_memory_(static_cast<std::size_t>((max_samples / windows_ * 2 * lanes_) + kCacheLine)),
      indices_(&index_memory_[-reinterpret_cast<std::uintptr_t>(index_memory_.data()) % kCacheLine]) {}

void Gather::plan(std::span<const Tap> taps, const ComponentGroup& components) {
  const Component& component = components.extent;
  const Index usable_bytes = window_bytes_ - std::ranges::max(components.offsets);
  const Index group_lanes = lanes_ / windows_;
  const Index last_start = std::max<Index>(0, component.row_bytes - window_bytes_);
  const bool is_descending = taps.front().first > taps.back().first;
  const auto get_byte_offset = [shift = component.shift_x, stride = component.pixel_stride](std::int32_t x) {
    return (x >> shift) * stride;
  };
  Index rounds = 0;
  for (Index vector = 0; vector * lanes_ < std::ssize(taps); ++vector) {
    const Index first_round = rounds;
    for (Index group = 0; group < windows_; ++group) {
      Index round = first_round - 1;
      Index start = 0;
      std::byte* indices = nullptr;
      for (Index i = 0; i < group_lanes; ++i) {
        const Index lane = (group * group_lanes) + (is_descending ? group_lanes - 1 - i : i);
        const Tap& tap = taps[(vector * lanes_) + lane];
        const Index first = get_byte_offset(tap.first);
        const Index second = get_byte_offset(tap.second);
        if (i == 0 || second >= start + usable_bytes) {
          start = std::min(first, last_start);
          indices = indices_ + (++round * 2 * lanes_);
          if (round == rounds) {
            // The other groups select nothing from this window, unless they also use this round.
            std::fill_n(indices, 2 * lanes_, std::byte{128});
            std::fill_n(&starts_[rounds++ * windows_], windows_, static_cast<std::int32_t>(start));
          }
          starts_[(round * windows_) + group] = static_cast<std::int32_t>(start);
        }
        indices[2 * lane] = static_cast<std::byte>(first - start);
        indices[(2 * lane) + 1] = static_cast<std::byte>(second - start);
      }
    }
    first_rounds_[vector + 1] = static_cast<std::int32_t>(rounds);
  }
}

void Gather::bind_tables(Index first_vector, HorizontalArguments& arguments) const {
  arguments.first_rounds = &first_rounds_[first_vector];
  arguments.starts = starts_.data();
  arguments.indices = indices_;
}

}  // namespace tarn::frame

#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "core/kernels/frame/cpu/taps.h"

namespace tarn::frame {

// A line is parallel to the frame's rows, whatever its direction in the tensor. Long lines are processed in strips.
inline constexpr Index kMaxStripLength = 2048;

// The state that depends on the frame and the transform, computed once and shared by all threads.
class ResamplingTables {
 public:
  ResamplingTables(const Microkernels& microkernels, Index max_samples);

  // This allocates nothing.
  void set(const HostSource& source, const FrameMapping& mapping);

  [[nodiscard]] const FrameMapping& mapping() const { return mapping_; }
  // Returns whether only the first channel is computed, and is used for all three.
  [[nodiscard]] bool is_grey() const {
    return source_.component_count == 1 || source_.colours.mix == ColourMix::ToGrey;
  }

 private:
  friend class Resampler;

  void group_components();
  void compute_tables();

  Microkernels microkernels_;
  HostSource source_{};
  FrameMapping mapping_{};
  FixedColours colours_{};
  void (*vertical_kernel_)(const VerticalArguments&) = nullptr;
  std::array<ComponentGroup, 3> groups_{};
  std::size_t group_count_ = 0;
  std::atomic<bool> has_valid_tables_ = false;
  std::vector<Tap> line_taps_;
  std::vector<Tap> taps_;
  std::vector<std::int16_t> weights_;
  // The first serves the first group. The second serves the other groups, which have equal strides.
  std::array<Gather, 2> gathers_;
};

// Computes one strip of red, green and blue lines. It caches the last two rows, which the next line may reuse.
class Resampler {
 public:
  using Scratch = std::array<Level, 6 * (kMaxStripLength + kMaxLanes)>;

  // The strip has samples [begin, end) of each line. `begin` must be a multiple of the lane count.
  Resampler(const ResamplingTables& tables, Index begin, Index end, Scratch& scratch);

  // The channels' lines are `stride` levels apart.
  void make_line(Index line, Level* channels, Index stride);

 private:
  struct CachedRow {
    const std::byte* row = nullptr;
    Level* lines = nullptr;
  };

  void load_rows(std::size_t index, const Tap& tap, const Tap& next);

  const ResamplingTables* tables_;
  VerticalArguments vertical_{};
  std::array<HorizontalArguments, 3> horizontal_{};
  std::array<std::array<CachedRow, 2>, 3> cached_rows_{};
  std::array<std::array<std::byte, 2 * kMaxLanes>, 2> short_rows_{};
};

}  // namespace tarn::frame

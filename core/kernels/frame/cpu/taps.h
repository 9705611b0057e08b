#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/kernels/frame/cpu/loops.h"
#include "core/kernels/frame/geometry.h"
#include "core/kernels/frame/source.h"

namespace tarn::frame {

// The two pixels on either side of a sample, and the second's weight in Q15. If the weight is 0, they are the same.
struct Tap {
  std::int32_t first = 0;
  std::int32_t second = 0;
  std::int16_t weight = 0;
};

Tap compute_tap(const FrameAxis& axis, Index sample);

// Components whose samples are interleaved, so that one load reads them all.
struct ComponentGroup {
  // The rows of this component span the samples of every member.
  Component extent{};
  std::size_t first_component = 0;
  std::size_t components = 0;
  std::array<std::uint8_t, 3> offsets{};
};

// The tables with which the horizontal pass gathers a line's taps from a row. NEON has no gather, but one TBL selects
// any bytes of a window. So each vector's taps are covered with the fewest windows that stay within the row.
class Gather {
 public:
  // Allocates for the worst case, which is one window for each sample.
  Gather(const Microkernels& microkernels, Index max_samples);

  // `taps` must be monotonic and fill whole vectors. A row shorter than a window must be copied to a longer buffer.
  void plan(std::span<const Tap> taps, const ComponentGroup& components);
  // Points `arguments` at the gather tables, starting at `first_vector`.
  void bind_tables(Index first_vector, HorizontalArguments& arguments) const;

 private:
  Index lanes_;
  Index windows_;
  Index window_bytes_;
  std::vector<std::int32_t> first_rounds_;
  std::vector<std::int32_t> starts_;
  std::vector<std::byte> index_memory_;
  std::byte* indices_;
};

}  // namespace tarn::frame

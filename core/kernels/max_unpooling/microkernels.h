#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "core/isa.h"

namespace tarn {

struct IndexBounds {
  std::int32_t lowest;
  std::int32_t highest;
};

// Consecutive rows of one input image, and the output rows that contain their 2x2 tiles.
struct TileRows {
  const std::byte* values;
  const std::byte* indices;
  std::byte* output;
  Index row_count;
  Index row_pixels;
  Index lanes;
  // The index of the output rows' first pixel.
  std::uint32_t first_index;
  std::uint32_t zero;
};

struct UnpoolingMicrokernels {
  IndexBounds (*find_index_bounds)(const std::byte* indices, Index count);
  // Writes the full output rows. Returns whether each index was in its own tile; if not, the rows are invalid.
  bool (*fill_tiles)(const TileRows& rows);
};

template <Isa>
UnpoolingMicrokernels get_unpooling_microkernels(Index element_bytes);

}  // namespace tarn

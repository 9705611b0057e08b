#include "core/kernels/max_unpooling/microkernels.h"

#include "core/simd/simd.h"

namespace tarn {
namespace {

using simd::All;
using simd::Ints;
using simd::kLanes;
using simd::Vec;
using Offsets = Vec<std::uint32_t>;

constexpr Index kIndexLanes = kLanes<std::int32_t>;
constexpr Index kIndexBytes = sizeof(std::int32_t);

IndexBounds find_index_bounds(const std::byte* indices, Index count) {
  const auto last = simd::load_unaligned<std::int32_t>(indices + ((count - 1) * kIndexBytes));
  Ints lowest = simd::splat(last);
  Ints highest = lowest;
  for (Index i = 0; i < count; i += kIndexLanes) {
    const std::byte* at = indices + (i * kIndexBytes);
    const Ints next = count - i >= kIndexLanes ? simd::load<Ints>(at)
                                               : simd::keep_first(simd::load<Ints>(at, count - i), count - i, lowest);
    lowest = simd::min(lowest, next);
    highest = simd::max(highest, next);
  }
  IndexBounds bounds{last, last};
  for (Index lane = 0; lane < kIndexLanes; ++lane) {
    bounds = {simd::min(bounds.lowest, lowest[lane]), simd::max(bounds.highest, highest[lane])};
  }
  return bounds;
}

// Returns how many of `count` lanes remain after `skipped`, up to `max_count`.
TARN_INLINE All count_remaining(All /*count*/, Index /*skipped*/, Index /*max_count*/) { return {}; }
TARN_INLINE Index count_remaining(Index count, Index skipped, Index max_count) {
  return simd::min(simd::max<Index>(count - skipped, 0), max_count);
}

// These loads and stores accept a lane count of 0.
template <typename V>
TARN_INLINE V load_or(const std::byte* address, All /*count*/, V /*fallback*/) {
  return simd::load<V>(address);
}
template <typename V>
TARN_INLINE V load_or(const std::byte* address, Index count, V fallback) {
  return count == 0 ? fallback : simd::keep_first(simd::load<V>(address, count), count, fallback);
}
template <typename V>
TARN_INLINE void store_if_any(std::byte* address, V value, All /*count*/) {
  simd::store(address, value);
}
template <typename V>
TARN_INLINE void store_if_any(std::byte* address, V value, Index count) {
  if (count > 0) simd::store(address, value, count);
}

// With kOneLane, a vector holds adjacent pixels. Otherwise it holds channels of one pixel.
template <typename Element, bool kOneLane>
class TileFiller {
 public:
  TARN_INLINE explicit TileFiller(const TileRows& rows)
      : rows_(rows), zero_(simd::splat(static_cast<Element>(rows.zero))) {}

  TARN_INLINE bool fill() {
    const Index elements = rows_.row_pixels * rows_.lanes;
    for (; rows_.row_count > 0; --rows_.row_count) {
      for (Index pixel = 0; pixel < (kOneLane ? 1 : rows_.row_pixels); ++pixel) fill_run(pixel);
      rows_.values += elements * kSize;
      rows_.indices += elements * kIndexBytes;
      rows_.output += 4 * elements * kSize;
      rows_.first_index += static_cast<std::uint32_t>(4 * rows_.row_pixels);
    }
    std::uint32_t columns = 0;
    for (Index lane = 0; lane < kIndexLanes; ++lane) columns |= columns_[lane];
    return columns <= 1;
  }

 private:
  using V = Vec<Element>;
  static constexpr Index kWidth = kLanes<Element>;
  static constexpr Index kSize = sizeof(Element);

  TARN_INLINE void fill_run(Index pixel) {
    const Index run = kOneLane ? rows_.row_pixels : rows_.lanes;
    if (run < kWidth) return fill_vector(pixel, 0, run);
    // The last vector overlaps the previous one.
    for (Index i = 0; i < run; i += kWidth) fill_vector(pixel, simd::min(i, run - kWidth), All{});
  }

  // Returns each index's corner of its tile, from 0 to 3, for kVectors vectors of indices from `first`.
  template <Index kVectors, typename Count>
  TARN_INLINE auto get_corners(const std::byte* indices, std::uint32_t tile, Index first, Count count) {
    if constexpr (kVectors > 1) {
      return simd::join(get_corners<kVectors / 2>(indices, tile, first, count),
                        get_corners<kVectors / 2>(indices, tile, first + (kVectors / 2 * kIndexLanes), count));
    } else {
      Offsets tile_origins = simd::splat(tile);
      if constexpr (kOneLane)
        tile_origins += 2 * (simd::lane_indices<std::uint32_t>() + static_cast<std::uint32_t>(first));
      const Offsets offset =
          load_or(indices + (first * kIndexBytes), count_remaining(count, first, kIndexLanes), tile_origins) -
          tile_origins;
      // For an offset in the top row, subtracting the row length wraps around to a large value.
      const Offsets column = simd::min(offset, offset - static_cast<std::uint32_t>(2 * rows_.row_pixels));
      columns_ |= column;
      const Ints corner = simd::as<Ints>(column) | ((column != offset) & 2);
      if constexpr (kSize == kIndexBytes) {
        return corner;
      } else {
        return simd::narrow<Element>(corner);
      }
    }
  }

  TARN_INLINE void fill_vector(Index pixel, Index i, auto count) {
    const Index element = (pixel * rows_.lanes) + i;
    const V values = simd::load<V>(rows_.values + (element * kSize), count);
    const auto tile = rows_.first_index + static_cast<std::uint32_t>(2 * (kOneLane ? i : pixel));
    const V corner = get_corners<kWidth / kIndexLanes>(rows_.indices + (element * kIndexBytes), tile, 0, count);
    TARN_UNROLL
    for (Index y = 0; y < 2; ++y) {
      const V left = corner == static_cast<Element>(2 * y) ? values : zero_;
      const V right = corner == static_cast<Element>((2 * y) + 1) ? values : zero_;
      std::byte* out = rows_.output + (((y * rows_.row_pixels) + pixel) * 2 * rows_.lanes * kSize);
      if constexpr (kOneLane) {
        store_if_any(out + (2 * i * kSize), zip<0>(left, right), count_output_lanes(count, 0));
        store_if_any(out + (((2 * i) + kWidth) * kSize), zip<kWidth / 2>(left, right),
                     count_output_lanes(count, kWidth));
      } else {
        simd::store(out + (i * kSize), left, count);
        simd::store(out + ((rows_.lanes + i) * kSize), right, count);
      }
    }
  }

  template <Index kFirst>
  TARN_INLINE static V zip(V even, V odd) {
    return simd::shuffle(even, odd, [](Index lane) { return kFirst + (lane / 2) + (lane % 2 * kWidth); });
  }

  TARN_INLINE static All count_output_lanes(All /*count*/, Index /*skipped*/) { return {}; }
  TARN_INLINE static Index count_output_lanes(Index count, Index skipped) {
    return count_remaining(2 * count, skipped, kWidth);
  }

  TileRows rows_;
  V zero_;
  Offsets columns_{};
};

template <typename Element>
bool fill_tiles(const TileRows& rows) {
  return rows.lanes == 1 ? TileFiller<Element, true>(rows).fill() : TileFiller<Element, false>(rows).fill();
}

}  // namespace

template <>
UnpoolingMicrokernels get_unpooling_microkernels<simd::kIsa>(Index element_bytes) {
  if (element_bytes == 1) return {find_index_bounds, fill_tiles<std::uint8_t>};
  return {find_index_bounds, element_bytes == 2 ? fill_tiles<std::int16_t> : fill_tiles<std::int32_t>};
}

}  // namespace tarn

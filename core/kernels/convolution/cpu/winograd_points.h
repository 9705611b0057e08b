#pragma once

// Winograd's method along one axis. A tile of m outputs with a window of r taps takes n = m + r - 1 multiplications,
// one per interpolation point. The points are ordered: 0 if n is even, then pairs p and -p, then infinity.

#include "core/arithmetic.h"

namespace tarn::convolution {

inline constexpr Index kMinPointCount = 4;
inline constexpr Index kMaxPointCount = 9;

struct PointSet {
  // These multiples of 1/8 minimize the rounding error, and make the transforms' coefficients nearly exact.
  double pairs[4];  // NOLINT(*-avoid-c-arrays): kernel files cannot use std::array.
  // The approximate rounding error, relative to direct summation.
  double relative_error;
};

// The index is the point count minus kMinPointCount.
inline constexpr PointSet kPointSets[]{// NOLINT(*-avoid-c-arrays)
                                       {{1}, 1.3},           {{0.375, 1.25}, 1.8},
                                       {{0.75, 1.375}, 2.8}, {{0.25, 0.875, 1.75}, 4.3},
                                       {{0.5, 1, 2}, 6.8},   {{0.25, 0.75, 1.125, 1.875}, 11.5}};

[[gnu::always_inline]] constexpr Index get_pair_count(Index point_count) { return (point_count - 1) / 2; }
[[gnu::always_inline]] constexpr bool has_zero_point(Index point_count) { return point_count % 2 == 0; }
[[gnu::always_inline]] constexpr double get_pair_point(Index point_count, Index pair) {
  return kPointSets[point_count - kMinPointCount].pairs[pair];
}

}  // namespace tarn::convolution

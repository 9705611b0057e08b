#pragma once

// Estimates the rounding error of a Winograd tile before the tile is computed.
//
// The error of an output is proportional to the inputs of its whole tile, but it must be within kRelativeTolerance of
// the sum of |weight * input| over the output's own window. Each input channel therefore has an upper and a lower
// scale, which bound its weights in every filter. The L2 norm of the tile under the upper scales gives the error, and
// the L1 norm of a window under the lower scales gives the sum.

#include <limits>
#include <vector>

#include "core/kernels/convolution/cpu/winograd_tile.h"

namespace tarn::convolution {

inline constexpr float kRelativeTolerance = 1e-4F;
// The error estimate of a tile that must be computed by direct summation.
inline constexpr float kRejectedTile = std::numeric_limits<float>::infinity();

class ErrorEstimator {
 public:
  ErrorEstimator(const WinogradTiling& tiling, Index channel_count, const WinogradMicrokernels& microkernels,
                 const GemmConfig& config);

  // Returns the constant that the other methods take as `statistics`.
  Operand analyze_weights(const Weights& weights, Plan& plan) const;
  // Returns a pixel of zeros, for use as padding.
  [[nodiscard]] static const std::byte* get_zero_pixel(const std::byte* statistics) { return statistics + kCacheLine; }
  // Returns the maximum absolute error of the tile's outputs, or kRejectedTile if that may exceed the tolerance of a
  // window. Tiles that hold a NaN, an infinity or a window of zeros are always rejected.
  [[nodiscard]] float estimate_error(const std::byte* statistics, const WinogradTile& tile,
                                     const TilePixels& pixels) const;

 private:
  const WinogradMicrokernels* microkernels_;
  WinogradTiling tiling_;
  Index channel_count_;
  Index pixel_bytes_;
  // A tile's error is error_scale_ times the square root of the sum of these gains times its pixels' squared norms.
  // The scale is applied last, because subnormal intermediate values are slow.
  std::vector<float> pixel_gains_;
  float error_scale_;
};

}  // namespace tarn::convolution

#pragma once

// The input and output transforms of one Winograd tile.

#include <algorithm>
#include <array>

#include "core/kernels/convolution/cpu/microkernels.h"
#include "core/kernels/convolution/cpu/staging.h"
#include "core/kernels/convolution/cpu/winograd_points.h"
#include "core/kernels/convolution/cpu/winograd_tiling.h"

namespace tarn::convolution {

// The extent of one tile along one axis.
struct TileExtent {
  TileExtent(const TileAxis& axis, Index tile_index)
      : first_output(tile_index * axis.tile_size),
        output_count(std::min(axis.tile_size, axis.output_size - first_output)),
        begin(std::clamp<Index>(axis.padding - first_output, 0, output_count + axis.window_size - 1)),
        end(std::clamp(axis.input_size + axis.padding - first_output, begin, output_count + axis.window_size - 1)),
        first_input(std::clamp<Index>(first_output - axis.padding, 0, axis.input_size - 1)) {}

  Index first_output;
  Index output_count;
  // The tile's inputs [begin, end) are not padding. Input `begin` has the image coordinate `first_input`.
  Index begin;
  Index end;
  Index first_input;
};

struct WinogradTile {
  Index image;
  TileExtent y;
  TileExtent x;
};

// The transformed inputs or the sums of one tile: the channels of its first point, and the bytes between its points.
struct PointRows {
  std::byte* data;
  Index stride;
};

// The address of each input pixel of a tile, in row-major order.
using TilePixels = std::array<const std::byte*, kMaxPointCount * kMaxPointCount>;

class TileTransforms {
 public:
  TileTransforms(const WinogradTiling& tiling, const ImageLayout& input, const WinogradMicrokernels& microkernels,
                 const GemmConfig& config);

  [[nodiscard]] Index scratch_bytes() const { return kGemmF32.get_bytes(tiling_.point_count() * kChunkChannels); }
  // Pixels in the padding get the address `zero_pixel`.
  [[nodiscard]] TilePixels get_pixels(const std::byte* input, const WinogradTile& tile,
                                      const std::byte* zero_pixel) const;

  void transform_input(const std::byte* input, const WinogradTile& tile, PointRows points, std::byte* scratch) const;
  // `output` addresses the tile's first output pixel.
  void transform_output(PointRows sums, const WinogradTile& tile, const std::byte* bias, const OutputTile& output,
                        std::byte* scratch) const;

 private:
  // This many channels pass through both axes' transforms together, in L1. No GEMM panel is wider.
  static constexpr Index kChunkChannels = 64;

  // Both are null for an axis with no transform.
  struct AxisLoops {
    TransformLoop input;
    TransformLoop output;
  };

  [[nodiscard]] const std::byte* get_first_input(const std::byte* input, const WinogradTile& tile) const;

  const GemmConfig* config_;
  WinogradTiling tiling_;
  ImageLayout input_;
  AxisLoops y_loops_;
  AxisLoops x_loops_;
};

}  // namespace tarn::convolution

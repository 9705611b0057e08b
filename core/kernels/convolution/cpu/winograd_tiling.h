#pragma once

#include <optional>
#include <vector>

#include "core/gemm/indirect_gemm.h"
#include "core/kernels/convolution/problem.h"

namespace tarn::convolution {

// The tiles along one axis. A window of 1 has tiles of 1, and no transform.
struct TileAxis {
  TileAxis(const WindowAxis& axis, Index outputs_per_tile)
      : input_size(static_cast<Index>(axis.input)),
        output_size(static_cast<Index>(axis.output)),
        padding(static_cast<Index>(axis.pad_begin)),
        window_size(static_cast<Index>(axis.size)),
        tile_size(outputs_per_tile),
        point_count(tile_size + window_size - 1),
        tile_count(ceil_div(output_size, tile_size)) {}

  Index input_size;
  Index output_size;
  Index padding;
  Index window_size;
  Index tile_size;
  Index point_count;
  Index tile_count;
};

struct WinogradTiling {
  TileAxis height;
  TileAxis width;

  [[nodiscard]] Index point_count() const { return height.point_count * width.point_count; }
};

// Returns the cheapest tiling that is accurate enough, if it is cheaper than direct summation. The choice depends only
// on the shapes and the instruction set.
std::optional<WinogradTiling> select_tiling(const ConvolutionProblem& problem, const Target& target);

// For each input of a tile, returns the variance that it gives the products behind the least accurate output, if the
// input and all weights have a variance of 1. The rounding error is proportional to those products.
std::vector<double> compute_error_gains(const TileAxis& axis);

// Returns the transformed weights as {panel, point, channel, column}.
Operand transform_weights(const Weights& weights, const WinogradTiling& tiling, const IndirectGemm& gemm, Plan& plan);

}  // namespace tarn::convolution

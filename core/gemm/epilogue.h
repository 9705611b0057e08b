#pragma once

#include "core/gemm/config.h"
#include "core/kernels/elementwise/activation.h"
#include "core/plan.h"
#include "tarn/weights.h"

namespace tarn {

// The operations that follow a product: `activation(sum + bias + residual)`. Microkernels apply the bias, the residual
// and a clamp in registers. Any other activation runs in place afterward, while the rows are still in the cache.
class Epilogue {
 public:
  // The strides are the bytes between rows.
  Epilogue(const GemmConfig& config, const Activation& activation, Index output_stride, Index residual_stride = 0);

  // Returns the tile whose first row is at `output`, with no columns yet. `residual` may be null.
  [[nodiscard]] OutputTile make_tile(std::byte* output, const std::byte* residual = nullptr) const {
    OutputTile tile = tile_;
    tile.output = output;
    tile.residual = residual;
    return tile;
  }
  // Completes rows that a microkernel has stored.
  void apply_activation(const OutputTile& tile, Index row_count) const;

 private:
  OutputTile tile_;
  Activation activation_;
  ActivationLoop activation_loop_ = nullptr;
  GemmType output_type_;
};

// Returns one row of accumulators per group, padded to whole vectors. An empty `bias` gives zeros.
Operand pack_bias(const GemmConfig& config, const Weights& bias, Index group_count, Index column_count, Plan& plan);

}  // namespace tarn

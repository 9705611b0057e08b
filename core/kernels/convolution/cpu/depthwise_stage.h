#pragma once

#include "core/kernels/convolution/cpu/direct_stage.h"
#include "core/kernels/convolution/cpu/microkernels.h"

namespace tarn::convolution {

// A ring buffer of input rows, whose pixels are padded to whole vectors. Row y is at index `y % capacity`.
struct RowRing {
  const std::byte* data;
  Index capacity;
  Index row_stride;
  Index pixel_stride;
};

const DepthwiseMicrokernels& get_depthwise_microkernels(const GemmConfig& config);

// A convolution whose groups fit in a vector, or max pooling if there are no weights, with its epilogue.
class DepthwiseStage {
 public:
  DepthwiseStage(const ConvolutionProblem& problem, const GemmConfig& config, const Epilogue& epilogue);

  [[nodiscard]] bool has_weights() const { return group_size_ != 0; }
  [[nodiscard]] const Epilogue& epilogue() const { return epilogue_; }
  [[nodiscard]] Index scratch_bytes() const { return static_cast<Index>(height_.size * sizeof(void*)); }
  [[nodiscard]] Operand pack_weights(const Weights& weights, Plan& plan) const;
  [[nodiscard]] double estimate_cost() const;
  [[nodiscard]] IndexRange get_input_rows(IndexRange output_rows) const;

  // Computes output row `y`, for `tile.column_count` channels. The ring's pixels start at `first_channel`.
  void compute(const RowRing& ring, const GemmInputs& inputs, Index y, Index first_channel, const OutputTile& tile,
               std::byte* scratch) const;

 private:
  void pack_into(const Weights& weights, std::byte* packed) const;

  const GemmConfig* config_;
  const DepthwiseMicrokernels* microkernels_;
  WindowAxis height_;
  WindowAxis width_;
  Index channel_count_;
  // The channels per group, or 0 for pooling.
  Index group_size_;
  // The weights of each output channel.
  Index depth_;
  double output_count_;
  DepthwiseLoop loop_;
  Epilogue epilogue_;
};

}  // namespace tarn::convolution

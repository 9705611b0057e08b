#include "core/gemm/epilogue.h"

#include <vector>

#include "core/weights.h"
#include "tarn/half.h"

namespace tarn {

Epilogue::Epilogue(const GemmConfig& config, const Activation& activation, Index output_stride, Index residual_stride)
    : tile_{.stride = output_stride,
            .residual_stride = residual_stride,
            .has_clamp = activation.type == ActivationType::Clamp,
            .min = activation.bounds.min,
            .max = activation.bounds.max},
      activation_(activation),
      output_type_(config.output) {
  if (activation.type != ActivationType::Identity && !tile_.has_clamp) {
    activation_loop_ = get_activation_loop(activation.type, config.output.type, config.isa);
  }
  if (config.accumulator.type == DataType::F16) {
    // Converting a bound beyond the F16 range would raise the overflow flag on every run.
    tile_.min = Half(tile_.min);
    tile_.max = Half(tile_.max);
  }
}

void Epilogue::apply_activation(const OutputTile& tile, Index row_count) const {
  if (activation_loop_ == nullptr) return;
  const Index rows_per_call = tile.stride == output_type_.get_bytes(tile.column_count) ? row_count : 1;
  for (Index row = 0; row < row_count; row += rows_per_call) {
    std::byte* values = tile.output + (row * tile.stride);
    activation_loop_(values, values, rows_per_call * tile.column_count, activation_);
  }
}

Operand pack_bias(const GemmConfig& config, const Weights& bias, Index group_count, Index column_count, Plan& plan) {
  const Index width = config.pad_to_vectors(column_count);
  const GemmType accumulator = config.accumulator;
  return plan.constant({.shape = {group_count, width}, .type = accumulator.type}, [=](std::byte* packed) {
    if (bias.info.shape.empty()) return;
    std::vector<float> values(bias.info.shape.elements());
    read_weights(bias, 0, bias.info.shape[0], values.data());
    for (Index group = 0; group < group_count; ++group) {
      std::byte* row = packed + accumulator.get_bytes(group * width);
      convert_floats(values.data() + (group * column_count), column_count, accumulator.type, row);
    }
  });
}

}  // namespace tarn

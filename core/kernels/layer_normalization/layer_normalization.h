#pragma once

#include "core/operator.h"
#include "tarn/model.h"

namespace tarn {
namespace op {

// A row is the elements of all axes from `axis` on. Each row's statistics are computed in F32.
struct LayerNormalization {
  static constexpr std::string_view kName = "Layer normalization";
  enum Input : std::uint8_t { kInput, kScale, kBias };
  static constexpr std::array kInputs{InputSpec{"input"}, InputSpec{"scale"},
                                      InputSpec{.name = "bias", .is_optional = true}};

  // The conversion is implicit, because that is how the graph lowers the model's operation.
  LayerNormalization(const LayerNormalizationOp& operation) : info(operation) {}

  LayerNormalizationOp info;

  [[nodiscard]] std::vector<TensorInfo> infer_outputs(std::span<const TensorInfo> inputs) const;
  void plan(const Operands& operands, Plan& plan) const;
};

}  // namespace op

// One row of the CPU kernel. Each pointer addresses `length` contiguous elements, but `bias` may be null.
struct LayerNormalizationRow {
  std::byte* output;
  const std::byte* input;
  const std::byte* scale;
  const std::byte* bias;
  Index length;
  float epsilon;
};

using LayerNormalizationLoop = void (*)(const LayerNormalizationRow& row);

template <Isa>
LayerNormalizationLoop select_layer_normalization_loop(DataType type);

}  // namespace tarn

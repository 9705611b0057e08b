#pragma once

#include <optional>
#include <string>

#include "core/kernels/pooling/geometry.h"
#include "core/operator.h"

namespace tarn::op {

struct Pooling {
  static constexpr std::string_view kName = "Pooling";
  static constexpr std::array kInputs{InputSpec{"input"}};
  static constexpr std::array kOutputs{OutputSpec{"output"}, OutputSpec{"indices"}};

  PoolingInfo info{};
  bool has_indices = false;
  // The inferred output's quantization, which defaults to the input's. The plan follows the output operand's.
  std::optional<Quantization> output_quantization{};

  [[nodiscard]] std::string get_label(std::span<const TensorInfo> inputs) const;
  [[nodiscard]] std::vector<TensorInfo> infer_outputs(std::span<const TensorInfo> inputs) const;
  void check_outputs(std::span<const TensorInfo> inputs, std::span<const TensorInfo> outputs) const;
  void plan(const Operands& operands, Plan& plan) const;
};

// A global average pooling whose output may omit the spatial axes.
struct SpatialMean {
  static constexpr std::string_view kName = "Spatial mean";
  static constexpr std::array kInputs{InputSpec{"input"}};

  // Whether the inferred output keeps the spatial axes, with size 1. The output operand may have either shape.
  bool keep_axes = false;

  [[nodiscard]] std::vector<TensorInfo> infer_outputs(std::span<const TensorInfo> inputs) const;
  static void check_outputs(std::span<const TensorInfo> inputs, std::span<const TensorInfo> outputs);
  static void plan(const Operands& operands, Plan& plan);
};

}  // namespace tarn::op

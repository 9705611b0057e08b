#pragma once

#include <optional>
#include <variant>

#include "core/operator.h"
#include "tarn/convolution.h"
#include "tarn/pooling.h"

namespace tarn::op {

// Two or three stages that the CPU runs a few rows at a time, so that the intermediate tensors stay in the cache.
// The weights and bias of an absent stage or of a pooling are omitted. The residual belongs to the last stage.
struct FusedConvolution {
  static constexpr std::string_view kName = "Fused convolution";
  static constexpr std::array kInputs{
      InputSpec{"input"},
      InputSpec{.name = "before.weights", .kind = InputKind::Weights, .is_optional = true},
      InputSpec{.name = "before.bias", .kind = InputKind::Weights, .is_optional = true},
      InputSpec{.name = "depthwise.weights", .kind = InputKind::Weights, .is_optional = true},
      InputSpec{.name = "depthwise.bias", .kind = InputKind::Weights, .is_optional = true},
      InputSpec{.name = "after.weights", .kind = InputKind::Weights, .is_optional = true},
      InputSpec{.name = "after.bias", .kind = InputKind::Weights, .is_optional = true},
      InputSpec{.name = "residual", .is_optional = true},
  };

  std::optional<ConvolutionInfo> before{};
  std::variant<ConvolutionInfo, PoolingInfo> depthwise{};
  std::optional<ConvolutionInfo> after{};

  // Whether the kernel supports these valid stages, and is faster than running them separately.
  [[nodiscard]] bool is_profitable(std::span<const TensorInfo> inputs, const Target& target) const;

  [[nodiscard]] std::string get_label(std::span<const TensorInfo> inputs) const;
  [[nodiscard]] std::vector<TensorInfo> infer_outputs(std::span<const TensorInfo> inputs) const;
  // These throw Unsupported unless is_profitable().
  void plan_cpu(const Operands& operands, Plan& plan) const;
  [[noreturn]] static void plan_gles(const Operands& operands, Plan& plan);
};

}  // namespace tarn::op

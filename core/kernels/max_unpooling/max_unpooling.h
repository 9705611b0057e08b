#pragma once

#include "core/operator.h"
#include "tarn/max_unpooling.h"

namespace tarn::op {

struct MaxUnpooling {
  static constexpr std::string_view kName = "Max unpooling";
  static constexpr std::array kInputs{InputSpec{"input"}, InputSpec{"indices"}};

  // This determines the output shape. The kernels use the window only as a hint, and accept any indices.
  UnpoolingInfo info{};

  [[nodiscard]] std::vector<TensorInfo> infer_outputs(std::span<const TensorInfo> inputs) const;
  void plan_cpu(const Operands& operands, Plan& plan) const;
  static void plan_gles(const Operands& operands, Plan& plan);
};

}  // namespace tarn::op

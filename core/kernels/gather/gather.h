#pragma once

#include "core/operator.h"
#include "tarn/rearrange.h"

namespace tarn::op {

struct Gather {
  static constexpr std::string_view kName = "Gather";
  static constexpr std::array kInputs{InputSpec{"input"}};
  static constexpr std::array kOutputs = kAnyLayoutOutputs;

  GatherInfo info{};

  [[nodiscard]] std::vector<TensorInfo> infer_outputs(std::span<const TensorInfo> inputs) const;
  void plan(const Operands& operands, Plan& plan) const;
};

}  // namespace tarn::op

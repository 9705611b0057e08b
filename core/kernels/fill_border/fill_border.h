#pragma once

#include "core/operator.h"
#include "tarn/fill_border.h"

namespace tarn {
namespace op {

struct FillBorder {
  static constexpr std::string_view kName = "Fill border";
  static constexpr std::array kInputs{InputSpec{"the tensor", InputKind::InPlace}};

  FillBorderInfo info{};

  [[nodiscard]] std::vector<TensorInfo> infer_outputs(std::span<const TensorInfo> inputs) const;
  void plan(const Operands& operands, Plan& plan) const;
};

}  // namespace op

// Throws if `value` is NaN and `type` is an integer type.
void check_fill_value(DataType type, double value);

// Adds exactly one step, which does nothing if the tensor has no border.
void plan_fill_border(const Operand& tensor, const FillBorderInfo& info, Plan& plan);

}  // namespace tarn

#pragma once

#include <cstddef>
#include <functional>

#include "core/operator.h"

namespace tarn {
namespace op {

struct Copy {
  static constexpr std::string_view kName = "Copy";
  static constexpr std::array kInputs{InputSpec{"input"}};
  static constexpr std::array kOutputs = kAnyLayoutOutputs;

  [[nodiscard]] static std::vector<TensorInfo> infer_outputs(std::span<const TensorInfo> inputs);
  static void plan(const Operands& operands, Plan& plan);
};

}  // namespace op

// Copies `input` to `output`, which has the same shape and element size and does not overlap it.
void plan_tensor_shift(const Operand& input, const Operand& output, Plan& plan);

// Calls `plan_kernels` with the operands. An operand that fails `is_supported` is staged through a dense temporary.
void plan_staged(const Operand& input, const Operand& output,
                 const std::function<bool(const TensorInfo&)>& is_supported,
                 const std::function<void(const Operand&, const Operand&, Plan&)>& plan_kernels, Plan& plan);

// Copies synchronously on the calling thread. `source` and `destination` are the start of each tensor's memory.
void copy_on_host(const TensorInfo& input, const std::byte* source, const TensorInfo& output, std::byte* destination);

}  // namespace tarn

#pragma once

#include <optional>

#include "tarn/function.h"

namespace tarn {

/// Copies a tensor to another of the same shape, type, layout and quantization, with any offset, strides and border.
/// It writes the output's elements and nothing else.
class TARN_API TensorShift : public Function {
 public:
  TensorShift() noexcept;

  static Status validate(const TensorInfo& input, const TensorInfo& output,
                         const std::optional<Context>& context = std::nullopt);
  Status configure(const Tensor& input, const Tensor& output);
};

}  // namespace tarn

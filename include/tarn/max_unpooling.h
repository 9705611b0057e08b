#pragma once

#include <optional>

#include "tarn/function.h"
#include "tarn/pooling.h"

namespace tarn {

/// The pooling to reverse. It is used only to infer the output's size.
struct UnpoolingInfo {
  Dims size{};
  Dims stride{};
  Padding padding{};
  /// The output's spatial size. Empty means `(input - 1) * stride + size - padding`.
  Dims output_size{};
};

/// Writes each input value at its index within the output plane, and the dequantized value 0 everywhere else. The
/// indices are S32, with the input's shape, as PoolingLayer produces them. If an index repeats, the last input in
/// row-major order is kept, and an index out of range is skipped. The output has the input's type, layout and
/// quantization.
class TARN_API MaxUnpoolingLayer : public Function {
 public:
  MaxUnpoolingLayer() noexcept;

  static Result<TensorInfo> output_info(const TensorInfo& input, const UnpoolingInfo& info);
  static Status validate(const TensorInfo& input, const TensorInfo& indices, const TensorInfo& output,
                         const UnpoolingInfo& info, const std::optional<Context>& context = std::nullopt);
  Status configure(const Tensor& input, const Tensor& indices, const Tensor& output, const UnpoolingInfo& info);
};

}  // namespace tarn

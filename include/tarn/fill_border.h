#pragma once

#include <optional>

#include "tarn/function.h"

namespace tarn {

enum class BorderMode { Constant, Replicate };

struct FillBorderInfo {
  BorderMode mode = BorderMode::Constant;
  /// The constant, in dequantized units. Integer types round it to nearest, with ties upward, and saturate.
  double value = 0;
};

/// Writes a constant, or the nearest edge values, into a tensor's border, corners included, and nothing else.
class TARN_API FillBorder : public Function {
 public:
  FillBorder() noexcept;

  static Status validate(const TensorInfo& tensor, const FillBorderInfo& info,
                         const std::optional<Context>& context = std::nullopt);
  Status configure(const Tensor& tensor, const FillBorderInfo& info);
};

}  // namespace tarn

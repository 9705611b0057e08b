#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tarn/activation.h"
#include "tarn/function.h"
#include "tarn/padding.h"

namespace tarn {

enum class PoolingType { Max, Average, L2 };

/// Whether a last window that extends past the end of the padding is dropped or kept.
enum class Rounding { Floor, Ceil };

/// Staged copies the input to an aligned, bordered tensor and pools that. Auto does so only where that is necessary or
/// faster.
enum class PoolingPlan { Auto, Staged };

/// Each list has one value for each spatial axis: `{width}`, `{height, width}` or `{depth, height, width}`.
/// docs/pooling.md has the definition.
struct PoolingInfo {
  PoolingType type = PoolingType::Max;
  /// The window. Empty means the whole plane.
  Dims size{};
  Dims stride{};
  Padding padding{};
  Dims dilation{};
  Rounding rounding = Rounding::Floor;
  /// Average and L2 divide by the number of taps inside the input, excluding those in the padding.
  bool exclude_padding = false;
  PoolingPlan plan = PoolingPlan::Auto;
  /// Adaptive pooling to this size, in place of a window.
  Dims output_size{};
  /// Average and L2 divide by this, if it is not 0.
  std::int64_t divisor = 0;
  Clamp clamp{};

  static PoolingInfo global(PoolingType type) { return {.type = type}; }
  static PoolingInfo adaptive(PoolingType type, const Dims& output_size) {
    return {.type = type, .output_size = output_size};
  }
};

/// Pools a tensor of rank 3, 4 or 5 over its 1, 2 or 3 spatial axes. The output has the input's type and layout, and
/// may have another quantization.
///
/// Max can also give each result's index: an S32 offset `(z * height + y) * width + x` within its input plane.
class TARN_API PoolingLayer : public Function {
 public:
  PoolingLayer() noexcept;

  /// A dense output, with the input's quantization.
  static Result<TensorInfo> output_info(const TensorInfo& input, const PoolingInfo& info);
  static Result<TensorInfo> indices_info(const TensorInfo& input, const PoolingInfo& info);

  /// With a context, its device's limits are checked too: configure() then accepts whatever this accepts.
  static Status validate(const TensorInfo& input, const TensorInfo& output, const PoolingInfo& info,
                         const std::optional<Context>& context = std::nullopt);
  static Status validate(const TensorInfo& input, const TensorInfo& output, const TensorInfo& indices,
                         const PoolingInfo& info, const std::optional<Context>& context = std::nullopt);

  Status configure(const Tensor& input, const Tensor& output, const PoolingInfo& info);
  Status configure(const Tensor& input, const Tensor& output, const Tensor& indices, const PoolingInfo& info);
};

TARN_API std::string_view to_string(PoolingType type);

}  // namespace tarn

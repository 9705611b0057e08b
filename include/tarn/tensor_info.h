#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tarn/dims.h"
#include "tarn/export.h"
#include "tarn/status.h"

namespace tarn {

/// Elements are float, Half, uint8_t, int8_t, int16_t, int32_t, int64_t, double and a uint8_t of 0 or 1, in that order.
/// Only functions that move elements take S64, F64 and Bool.
enum class DataType { F32, F16, QU8, QS8, QS16, S32, S64, F64, Bool };

/// Channels first or channels last, at any rank. Shapes are in the layout's own order.
enum class Layout { NCHW, NHWC };

/// A quantized value `q` represents `scale * (q - zero_point)`. Only QU8, QS8 and QS16 tensors use this.
struct Quantization {
  float scale = 1;
  std::int32_t zero_point = 0;

  TARN_API static Quantization fixed_point(int fraction_bits);
  friend bool operator==(const Quantization&, const Quantization&) = default;
};

/// Extra elements before and after each spatial axis, such as `{.begin = {top, left}, .end = {bottom, right}}`.
/// Only FillBorder writes to them.
struct Border {
  Dims begin{};
  Dims end{};

  friend bool operator==(const Border&, const Border&) = default;
};

/// A tensor's descriptor. It is dense unless it has strides, an offset or a border.
///
/// Limits: 6 axes, each of 1 to 2^30 elements, within 2^40 bytes of memory (2 GiB on 32-bit systems).
struct TensorInfo {
  Dims shape{};
  DataType type = DataType::F32;
  Layout layout = Layout::NCHW;
  Quantization quantization{};
  /// The strides in elements, one for each axis. They must be positive, and no two elements may overlap.
  Dims strides{};
  /// The offset in elements from the start of the memory to the first element, or to the border if there is one.
  std::int64_t offset = 0;
  Border border{};

  /// Whether this describes a tensor within the limits.
  TARN_API Status validate() const;
  /// The size of the memory that the tensor needs, offset and border included; 0 if validate() fails.
  [[nodiscard]] TARN_API std::size_t bytes() const;
  /// Describes the box of `size` elements that starts at `origin`, in the same memory. It may extend into the border,
  /// where coordinates are negative or past the shape.
  TARN_API Result<TensorInfo> view(const Dims& origin, const Dims& size) const;

  friend bool operator==(const TensorInfo&, const TensorInfo&) = default;
};

TARN_API std::size_t element_size(DataType type);
TARN_API bool is_quantized(DataType type);
TARN_API std::string_view to_string(DataType type);
TARN_API std::string_view to_string(Layout layout);

}  // namespace tarn

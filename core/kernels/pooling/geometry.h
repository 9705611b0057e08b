#pragma once

#include <array>
#include <cstdint>

#include "core/window_axis.h"
#include "tarn/pooling.h"

namespace tarn {

// A validated pooling of any rank, described as a 3-D one.
struct PoolingGeometry {
  PoolingType type = PoolingType::Max;
  std::int64_t batch = 1;
  std::int64_t channels = 1;
  // The axes are depth, height and width.
  std::array<WindowAxis, 3> axes{};
  bool exclude_padding = false;
  // If this is 0, each window is divided by its own tap count.
  std::int64_t divisor = 0;
  Clamp clamp{};

  [[nodiscard]] const WindowAxis& depth() const { return axes[0]; }
  [[nodiscard]] const WindowAxis& height() const { return axes[1]; }
  [[nodiscard]] const WindowAxis& width() const { return axes[2]; }
  // Returns whether there is one window, which covers the plane.
  [[nodiscard]] bool is_global() const { return depth().is_global() && height().is_global() && width().is_global(); }
  // Returns the tap count of the largest window.
  [[nodiscard]] std::int64_t max_tap_count() const { return depth().size * height().size * width().size; }
  // Returns the factor that window `index` of `axis` contributes to the default divisor.
  [[nodiscard]] std::int64_t get_divisor_factor(const WindowAxis& axis, std::int64_t index) const {
    return (exclude_padding ? axis.valid_taps(index) : axis.padded_taps(index)).count;
  }
};

// Throws unless `input` has rank 3 to 5 and the type F32, F16, QU8, QS8 or QS16.
void check_pooling_input(const TensorInfo& input);
// Throws unless an S32 index can address each pixel of a plane of this shape.
void check_indexable_plane(const Dims& plane_shape);
// Throws unless `indices` is a valid S32 tensor with the shape and layout of `values`.
void check_pooling_indices(const TensorInfo& indices, const TensorInfo& values);

// Throws if `input` or `info` is invalid.
PoolingGeometry make_pooling_geometry(const TensorInfo& input, const PoolingInfo& info);

}  // namespace tarn

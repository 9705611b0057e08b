#include "core/kernels/frame/geometry.h"

#include <algorithm>
#include <utility>

#include "core/error.h"

namespace tarn {
namespace {

// The shorter side is rounded to the nearest pixel. If the bars' total is odd, the second one is wider.
Rect fit_letterbox(std::int64_t width, std::int64_t height, int tensor_width, int tensor_height) {
  const auto scale_side = [](std::int64_t side, std::int64_t other, int other_limit, int limit) {
    return static_cast<int>(std::clamp<std::int64_t>(((2 * side * other_limit) + other) / (2 * other), 1, limit));
  };
  const int content_width = scale_side(width, height, tensor_height, tensor_width);
  const int content_height = scale_side(height, width, tensor_width, tensor_height);
  return {(tensor_width - content_width) / 2, (tensor_height - content_height) / 2, content_width, content_height};
}

// Maps a coordinate linearly from one interval to another.
float map_coordinate(double value, int from, int from_size, int to, int to_size, bool reversed) {
  const double fraction = (value - from) / from_size;
  return static_cast<float>(to + ((reversed ? 1 - fraction : fraction) * to_size));
}

}  // namespace

FrameMapping map_frame(int frame_width, int frame_height, const FrameTransform& transform, int tensor_width,
                       int tensor_height) {
  const Rect crop = transform.crop.value_or(Rect{0, 0, frame_width, frame_height});
  if (crop.x < 0 || crop.y < 0 || crop.width < 1 || crop.height < 1 || crop.width > frame_width - crop.x ||
      crop.height > frame_height - crop.y) {
    throw_invalid_argument("the crop is {}x{} at ({}, {}), but it must be non-empty and within the {}x{} frame",
                           crop.width, crop.height, crop.x, crop.y, frame_width, frame_height);
  }
  if (transform.rotation % 90 != 0)
    throw_invalid_argument("the rotation is {} degrees, but it must be a multiple of 90", transform.rotation);
  check_enum_range(transform.fit, Fit::Letterbox, "fit");

  const int quarter_turns = ((transform.rotation / 90 % 4) + 4) % 4;
  FrameMapping mapping{.crop = crop,
                       .content = {0, 0, tensor_width, tensor_height},
                       .transposed = quarter_turns % 2 == 1,
                       .reversed_x = quarter_turns >= 2,
                       .reversed_y = quarter_turns == 1 || quarter_turns == 2};
  bool& is_row_reversed = mapping.transposed ? mapping.reversed_y : mapping.reversed_x;
  is_row_reversed = is_row_reversed != transform.mirror;
  if (transform.fit == Fit::Letterbox) {
    mapping.content = mapping.transposed ? fit_letterbox(crop.height, crop.width, tensor_width, tensor_height)
                                         : fit_letterbox(crop.width, crop.height, tensor_width, tensor_height);
  }
  return mapping;
}

FrameAxis get_x_axis(const FrameMapping& mapping) {
  const auto& [crop, content, transposed, reversed_x, reversed_y] = mapping;
  return {crop.x, crop.width, transposed ? content.y : content.x, transposed ? content.height : content.width,
          reversed_x};
}

FrameAxis get_y_axis(const FrameMapping& mapping) {
  const auto& [crop, content, transposed, reversed_x, reversed_y] = mapping;
  return {crop.y, crop.height, transposed ? content.x : content.y, transposed ? content.width : content.height,
          reversed_y};
}

Point FrameMapping::to_frame(Point in_tensor) const {
  const auto map_to_frame = [](float value, const FrameAxis& axis) {
    return map_coordinate(value, axis.first_sample, axis.samples, axis.first, axis.size, axis.reversed);
  };
  if (transposed) std::swap(in_tensor.x, in_tensor.y);
  return {map_to_frame(in_tensor.x, get_x_axis(*this)), map_to_frame(in_tensor.y, get_y_axis(*this))};
}

Point FrameMapping::to_tensor(Point in_frame) const {
  const auto map_to_tensor = [](float value, const FrameAxis& axis) {
    return map_coordinate(value, axis.first, axis.size, axis.first_sample, axis.samples, axis.reversed);
  };
  const float x = map_to_tensor(in_frame.x, get_x_axis(*this));
  const float y = map_to_tensor(in_frame.y, get_y_axis(*this));
  return transposed ? Point{y, x} : Point{x, y};
}

}  // namespace tarn

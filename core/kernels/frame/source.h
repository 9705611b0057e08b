#pragma once

// Describes every pixel format as strided components and a colour matrix.

#include <array>
#include <cstddef>

#include "core/arithmetic.h"
#include "tarn/frame.h"

namespace tarn {

inline constexpr int kMaxFrameSide = 65535;

// One of R, G and B, or of Y, U and V. Pixel (x, y) has the sample in column x >> shift_x of row y >> shift_y.
struct Component {
  const std::byte* first = nullptr;
  Index row_stride = 0;
  Index pixel_stride = 0;
  int shift_x = 0;
  int shift_y = 0;
  // The distance from a row's first sample to the end of its last.
  Index row_bytes = 0;

  [[nodiscard]] const std::byte* row(Index y) const { return first + ((y >> shift_y) * row_stride); }
  // Returns the bytes that span the samples of a region of the frame, including the gaps between them.
  [[nodiscard]] std::span<const std::byte> get_bytes(const Rect& region) const;
};

// The rows produce red, green and blue, or grey three times. Each has a weight for each component, then an offset.
using ColourMatrix = std::array<std::array<float, 4>, 3>;

enum class ColourMix {
  // The components are the channels.
  None,
  // All rows have the same weight for Y. Red has none for U, and blue none for V.
  YuvToRgb,
  // All rows are the same.
  ToGrey,
};

struct ColourTransform {
  ColourMix mix = ColourMix::None;
  ColourMatrix matrix{};
};

struct HostSource {
  // If `component_count` is 1, the others repeat the first. The last two differ only in `first` and `row_stride`.
  std::array<Component, 3> components{};
  std::size_t component_count = 0;
  ColourTransform colours{};
};

// `channels` is the tensor's channel count, 1 or 3.
ColourTransform get_rgb_transform(Index channels);

// Throws unless the frame is valid, and its planes hold all of it.
HostSource make_host_source(const Frame& frame, Index channels);

void check_frame_size(int width, int height);

}  // namespace tarn

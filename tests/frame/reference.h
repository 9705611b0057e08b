#pragma once

// FrameToTensor's definition, step by step on whole images, in double precision.

#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "tarn/frame.h"
#include "tests/support/test_tensor.h"

namespace tarn::test {

using Colour = std::array<double, 3>;

// Every pixel has all three of its components: R, G and B, or Y, U and V.
struct ReferenceImage {
  int width = 0;
  int height = 0;
  std::vector<Colour> pixels{};
  bool yuv = false;
  YuvMatrix matrix = YuvMatrix::BT601;
  YuvRange range = YuvRange::Limited;

  ReferenceImage(int columns, int rows)
      : width(columns), height(rows), pixels(static_cast<std::size_t>(columns) * rows) {}
  Colour& at(int x, int y) { return pixels[(static_cast<std::size_t>(y) * width) + x]; }
  [[nodiscard]] const Colour& at(int x, int y) const { return pixels[(static_cast<std::size_t>(y) * width) + x]; }
};

// Crops, rotates and mirrors the image.
ReferenceImage apply_transform(const ReferenceImage& image, const FrameTransform& transform);

// Asserts that each element's level is within `tolerance` of the reference, and that nothing else was written.
testing::AssertionResult matches_reference(const TestTensor& tensor, const ReferenceImage& image,
                                           const FrameTransform& transform, const FrameToTensorInfo& info,
                                           double tolerance);

}  // namespace tarn::test

#pragma once

#include <deque>

#include "tests/frame/reference.h"
#include "tests/support/random.h"

namespace tarn::test {

inline constexpr std::array kPixelFormats{PixelFormat::Grey, PixelFormat::RGB,  PixelFormat::BGR,
                                          PixelFormat::RGBA, PixelFormat::BGRA, PixelFormat::NV21,
                                          PixelFormat::NV12, PixelFormat::I420, PixelFormat::YUYV};

enum class Packing {
  // One allocation with no gaps, and default strides.
  Dense,
  // One allocation with padded rows. Only the first plane's stride is explicit.
  Padded,
  // One allocation for each plane, with random row and pixel strides.
  Separate,
  // I420 only: U and V interleave in one block, and each plane ends at its own last sample.
  Android,
};

// A frame of random bytes. Its memory is read-only, ends at its last sample, and is adjacent to a guard page.
class TestFrame {
 public:
  TestFrame(RandomGenerator& random, PixelFormat format, int width, int height, Packing packing,
            Guard guard = Guard::Back);

  [[nodiscard]] const Frame& frame() const { return frame_; }
  [[nodiscard]] const ReferenceImage& image() const { return image_; }

 private:
  std::deque<GuardedMemory> blocks_;
  Frame frame_;
  ReferenceImage image_;
};

FrameTransform random_transform(RandomGenerator& random, int width, int height);
FrameToTensorInfo random_conversion(RandomGenerator& random);
// The output's quantization matches the range that `info` produces.
TensorInfo random_output(RandomGenerator& random, const FrameToTensorInfo& info, std::int64_t width,
                         std::int64_t height);

}  // namespace tarn::test

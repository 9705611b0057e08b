// Halves camera frames in the caller's memory: no copies, padded rows, and a different buffer for each frame.

#include <tarn/tarn.h>

#include <cstdint>
#include <iostream>
#include <vector>

#include "check.h"

int main() {
  constexpr int kHeight = 480;
  constexpr int kWidth = 640;
  constexpr int kChannels = 3;
  constexpr int kRowStride = 2048;
  const tarn::TensorInfo frame_info{.shape = {1, kHeight, kWidth, kChannels},
                                    .type = tarn::DataType::QU8,
                                    .layout = tarn::Layout::NHWC,
                                    .strides = {kHeight * kRowStride, kRowStride, kChannels, 1}};
  const tarn::PoolingInfo halve{.type = tarn::PoolingType::Average, .size = {2, 2}, .stride = {2, 2}};
  const auto half_info = tarn::PoolingLayer::output_info(frame_info, halve);
  check(half_info.status());

  const auto context = tarn::Context::create();
  check(context.status());
  const tarn::Tensor input(*context, frame_info);
  const tarn::Tensor output(*context, *half_info);
  tarn::PoolingLayer layer;
  check(layer.configure(input, output, halve));

  std::vector<std::uint8_t> half(half_info->shape.elements());
  check(output.import_memory(half));
  for (const int brightness : {40, 200}) {
    const std::vector<std::uint8_t> frame(frame_info.bytes(), brightness);
    check(input.import_memory(frame));
    check(layer.run());
    std::cout << "A frame of " << brightness << " gives " << int{half.back()} << ".\n";
    if (half.back() != brightness) return 1;
  }
}

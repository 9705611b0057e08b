#pragma once

#include "benchmarks/common/variant.h"
#include "tarn/convolution.h"

namespace tarn::bench {

// A layer in NHWC and F32, with the same padding on opposite sides. It is dense or depthwise, and may clamp.
struct Convolution {
  TensorInfo input{};
  // {outputs, height, width, inputs} or, if depthwise, {1, height, width, channels}.
  Weights weights{};
  Weights bias{};
  TensorInfo output{};
  ConvolutionInfo info{};
  bool depthwise = false;
};

// Each program defines these for Tarn, or for the peers of one Debian release.
void add_implementations(std::vector<Peer>& implementations, Conversions& conversions);
// Each variant's name includes its implementation.
std::vector<Variant> make_convolution_variants(const Convolution& layer, const Addresses& addresses);

}  // namespace tarn::bench

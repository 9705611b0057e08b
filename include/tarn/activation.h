#pragma once

#include <limits>

namespace tarn {

/// Bounds on a result, in dequantized units. NaN propagates.
struct Clamp {
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();

  static Clamp relu() { return {.min = 0}; }
  static Clamp relu6() { return {.min = 0, .max = 6}; }
  friend bool operator==(const Clamp&, const Clamp&) = default;
};

/// | Type | Result |
/// |---|---|
/// | Identity | `x` |
/// | Clamp | `x`, clamped to `bounds` |
/// | LeakyRelu | `x < 0 ? slope * x : x` |
/// | Sigmoid | `1 / (1 + exp(-x))` |
/// | Tanh | `tanh(x)` |
/// | HardSigmoid | `slope * x + offset`, clamped to [0, 1] |
/// | HardSwish | `x * clamp(x / 6 + 0.5, 0, 1)` |
/// | Silu | `x / (1 + exp(-x))` |
/// | Gelu | `x * (1 + erf(x / sqrt(2))) / 2` |
/// | GeluTanh | `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2` |
///
/// Besides the relative error in docs/functions.md, HardSigmoid may have an absolute error of 1e-7, and Gelu and
/// GeluTanh one of 1e-8. The relative error of their negative tails stays within 5e-5.
enum class ActivationType { Identity, Clamp, LeakyRelu, Sigmoid, Tanh, HardSigmoid, HardSwish, Silu, Gelu, GeluTanh };

/// An elementwise function. ActivationLayer applies it alone, and other functions fuse it into their output.
struct Activation {
  ActivationType type = ActivationType::Identity;
  Clamp bounds{};
  float slope = 0;
  float offset = 0;

  static Activation clamp(float min, float max) { return {.type = ActivationType::Clamp, .bounds = {min, max}}; }
  static Activation relu() { return {.type = ActivationType::Clamp, .bounds = Clamp::relu()}; }
  static Activation relu6() { return {.type = ActivationType::Clamp, .bounds = Clamp::relu6()}; }
  static Activation leaky_relu(float slope) { return {.type = ActivationType::LeakyRelu, .slope = slope}; }
  static Activation hard_sigmoid(float slope, float offset) {
    return {.type = ActivationType::HardSigmoid, .slope = slope, .offset = offset};
  }
  friend bool operator==(const Activation&, const Activation&) = default;
};

}  // namespace tarn

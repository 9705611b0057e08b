#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tarn/pooling.h"

namespace tarn::test {

using enum PoolingType;

inline constexpr std::array kPoolingTypes{Max, Average, L2};

enum class Distribution {
  Uniform,   // Floats in [-1, 1], or any quantized value.
  Negative,  // Exposes a maximum that is initialized to 0, and accumulated rounding error.
  FewValues,
  Highest,  // Sums are as large as they can be.
  Lowest,
  Special,  // A few NaNs, infinities, zeros of both signs and huge values; for integers, the extreme values.
};

// One pooling test case, independent of the layout, plan and context. Shapes and values are channels-first.
struct Case {
  Dims shape{};
  PoolingInfo info{};
  DataType type = DataType::F32;
  Quantization quantization{};
  // This defaults to the input's quantization.
  std::optional<Quantization> output_quantization{};
  bool indices = false;
  // If this is empty, the values are drawn from `distribution`.
  std::vector<double> values{};
  Distribution distribution = Distribution::Uniform;
  // Whether the tensors get offsets, strides and borders.
  bool has_random_strides = false;
  // The seed determines the values, the strides and the guard pages.
  std::uint64_t seed = 0;
};

std::vector<double> make_input_values(const Case& test_case);

// Returns the C++ expression that reproduces the case.
std::string describe(const Case& test_case);

}  // namespace tarn::test

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tarn/convolution.h"

namespace tarn::test::convolution {

enum class Kind : std::uint8_t { Convolution, Depthwise, FullyConnected, MatrixProduct };

enum class Placement : std::uint8_t {
  Dense,
  // Offsets, borders, gaps and axes in any order, for the weights too.
  Arbitrary,
  // A slice of a wider tensor's channels that starts at a multiple of four, as in a concatenation.
  Slices,
  // An NHWC input with planar strides, as in an NCHW model.
  PlanarInput,
};

struct Case {
  // Channels first, or `{..., inputs}`, or the left matrix.
  Dims input{};
  // `{outputs, inputs / groups, ...}`, or the right matrix. It determines the group count.
  Dims weights{};
  ConvolutionInfo info{};
  Kind kind = Kind::Convolution;
  Placement placement = Placement::Dense;
  DataType type = DataType::F32;
  bool has_bias = true;
  bool has_residual = false;
  // One input is NaN, and only the outputs that read it may be.
  bool has_nan = false;
  // It determines the values, the placement, and the type and layout of the weights.
  std::uint64_t seed = 0;

  [[nodiscard]] bool has_window() const { return kind == Kind::Convolution || kind == Kind::Depthwise; }
};

// Returns layers of common networks on small inputs, and edge cases. Each appears in F32 and in F16.
const std::vector<Case>& get_listed_cases();

// Returns small cases that together select every row of the kernel tables in NHWC.
std::vector<Case> get_kernel_cases();

enum class Family : std::uint8_t {
  Common,
  AnyWindow,
  Winograd,
  Deep,
  Grouped,
  Depthwise,
  FullyConnected,
  MatrixProduct
};
inline constexpr std::size_t kFamilyCount = 8;

Case make_random_case(Family family, std::uint64_t index);

std::string describe(const Case& test_case);

}  // namespace tarn::test::convolution

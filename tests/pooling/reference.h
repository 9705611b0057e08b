#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tarn/pooling.h"

// The definition in docs/pooling.md as plain loops in double precision. It shares only the tensor descriptions with the
// library. Shapes and values are channels-first.
namespace tarn::test {

// The range of floats or quantized values that the tolerances allow. Both ends are NaN if the result must be.
struct Allowed {
  double low = 0;
  double high = 0;

  [[nodiscard]] bool contains(double value) const;
};

struct Expected {
  Dims shape{};
  std::vector<Allowed> values{};
  // Only Max has indices.
  std::vector<std::int32_t> indices{};
};

// Returns nothing if the geometry is invalid.
std::optional<Dims> reference_shape(const Dims& input, const PoolingInfo& info);

Expected reference_pooling(const TensorInfo& input, const std::vector<double>& values, const PoolingInfo& info,
                           const Quantization& output);

}  // namespace tarn::test

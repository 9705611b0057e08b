#pragma once

#include "benchmarks/common/case.h"

namespace tarn::bench {

// A tensor's dequantized values in its own order and, if the case has them, their indices.
struct Values {
  std::vector<float> floats{};
  std::vector<std::int32_t> indices{};
};

// The case's result, with no rounding to its type. It works one axis at a time, to be quick on large tensors.
Values reference(const Case& test_case, Values input);

}  // namespace tarn::bench

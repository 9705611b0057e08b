#pragma once

// The checks that several operators share. Each throws if it fails.

#include <string_view>

#include "tarn/tensor_info.h"

namespace tarn {

// The tensor must be valid, and F32 or F16.
void check_floats(const TensorInfo& info, std::string_view operand_name);

// The tensor must be valid, with the type, quantization and shape of `expected`. The layouts may differ.
void check_result(const TensorInfo& expected, const TensorInfo& output, std::string_view operand_name = "output");

// Returns a dense tensor like `input` with another shape, which must be within the limits.
TensorInfo make_output_info(const TensorInfo& input, const Dims& shape);

}  // namespace tarn

#pragma once

#include <cstdint>

#include "tarn/tensor_info.h"

namespace tarn {

struct IntegerRange {
  std::int32_t lowest;
  std::int32_t highest;
};

// Whether kernels compute with the type as floating point. F64 is only ever moved, so it does not count.
inline bool is_float(DataType type) { return type == DataType::F32 || type == DataType::F16; }

// `type` is an integer type of at most 32 bits.
IntegerRange get_integer_range(DataType type);

// Quantizes `value` for an integer tensor of at most 32 bits. Ties round upward, the result saturates, and NaN becomes
// the zero point.
std::int32_t quantize_value(const TensorInfo& info, double value);

// Returns the bits of the element that is nearest to `value`, zero-extended. Integers round as in quantize_value().
std::uint64_t encode_element(const TensorInfo& info, double value);

}  // namespace tarn

#pragma once

#include <cstddef>

#include "core/arithmetic.h"
#include "core/isa.h"
#include "tarn/tensor_info.h"

namespace tarn {

struct QuantizationParameters {
  float scale;
  std::int32_t zero_point;
  // The range of the quantized type, minus the zero point.
  float lowest;
  float highest;
};

using ConversionLoop = void (*)(const std::byte* input, std::byte* output, Index count,
                                QuantizationParameters parameters);

// One type is F32 or F16, and the other is quantized.
template <Isa>
ConversionLoop select_conversion_loop(DataType input_type, DataType output_type);

}  // namespace tarn

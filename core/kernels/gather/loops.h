#pragma once

#include <cstddef>
#include <cstdint>

#include "core/arithmetic.h"
#include "core/isa.h"

namespace tarn {

// A position along an axis: the fraction `weight` from element `index` to the next, which is not read if it is 0.
struct AxisTap {
  std::int32_t index;
  float weight;
};

// Strides are in bytes. The input's row and column strides exclude the gathered axis, which has `axis_stride`.
struct GatherArguments {
  std::byte* output;
  const std::byte* input;
  const std::byte* taps;
  Index row_count;
  Index column_count;
  Index output_column_stride, input_column_stride, tap_column_stride;
  Index output_row_stride, input_row_stride, tap_row_stride;
  Index axis_stride;
  Index axis_size;
};

using GatherMicrokernel = void (*)(const GatherArguments&);

// With `has_row_taps`, each row is contiguous and has one tap. Interpolated elements are F32 or F16.
template <Isa>
GatherMicrokernel select_gather_microkernel(Index element_bytes, bool has_row_taps, bool interpolates);

}  // namespace tarn

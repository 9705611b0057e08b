#pragma once

#include <cstddef>

#include "core/arithmetic.h"
#include "core/isa.h"

namespace tarn {

// Rows of the source become columns of the destination. No byte outside either matrix is touched.
struct TransposeArguments {
  const std::byte* source;
  std::byte* destination;
  Index rows;
  Index columns;
  // These are the strides between rows.
  Index source_stride_bytes;
  Index destination_stride_bytes;
};

using TransposeKernel = void (*)(const TransposeArguments&);

// `element_bytes` is 1, 2, 4 or 8.
template <Isa>
TransposeKernel select_transpose_kernel(Index element_bytes);

// Returns a kernel that interleaves `narrow_size` rows into one contiguous run, or deinterleaves such a run.
// `narrow_size` is 2 to 4, and `element_bytes` is 1, 2 or 4. The source stride may be 0.
template <Isa>
TransposeKernel select_narrow_transpose_kernel(Index element_bytes, Index narrow_size, bool interleaves);

}  // namespace tarn

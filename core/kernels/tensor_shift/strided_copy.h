#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/arithmetic.h"
#include "core/kernels/transpose/transpose.h"
#include "tarn/dims.h"

namespace tarn {

// Calls `visitor.operator()<Element>()` with the unsigned integer type of `size` bytes, which is 1, 2 or 4.
template <typename Visitor>
auto dispatch_element_size(Index size, const Visitor& visitor) {
  if (size == 1) return visitor.template operator()<std::uint8_t>();
  if (size == 2) return visitor.template operator()<std::uint16_t>();
  return visitor.template operator()<std::uint32_t>();
}

// One loop of a copy.
struct CopyAxis {
  Index count = 1;
  Index source_stride_bytes = 0;
  Index destination_stride_bytes = 0;
};

// Copies a matrix directly, without merging or reordering its axes in advance.
void copy_plane(const std::byte* source, std::byte* destination, CopyAxis rows, CopyAxis columns, Index element_size);

// A copy between two strided regions of host memory, reduced to the fewest and longest loops.
class StridedCopy {
 public:
  // Strides are in elements. A source stride may be negative, or 0 to broadcast.
  StridedCopy(const Dims& shape, const Dims& source_strides, const Dims& destination_strides, std::size_t element_size,
              Isa isa = kSimdBuilds.back());

  [[nodiscard]] Index element_count() const { return axes_[0].count * subtensor_sizes_[0]; }
  // Whether the destination is contiguous in this copy's iteration order.
  [[nodiscard]] bool is_destination_contiguous() const;

  // Copies elements [begin, end) of the iteration order. The addresses are those of each region's first element.
  void run(const std::byte* source, std::byte* destination, Index begin, Index end) const {
    copy_range(0, source, destination, begin, end);
  }

  // Executes the two innermost loops. Each iteration writes a run of `bytes` contiguous bytes.
  using CopyKernel = void (*)(const std::byte* source, std::byte* destination, CopyAxis outer, CopyAxis inner,
                              Index bytes);

 private:
  bool select_transpose(std::vector<CopyAxis>& axes, Isa isa);
  void copy_range(std::size_t axis, const std::byte* source, std::byte* destination, Index begin, Index end) const;
  void copy_subtensors(std::size_t axis, const std::byte* source, std::byte* destination, Index count) const;
  void copy_transposed(const std::byte* source, std::byte* destination, const CopyAxis& outer,
                       const CopyAxis& inner) const;

  // The axes are outermost first. Each index of the last one is a run that is contiguous in the destination.
  std::array<CopyAxis, Dims::kCapacity> axes_{};
  // The number of elements at one index of each axis.
  std::array<Index, Dims::kCapacity> subtensor_sizes_{};
  std::size_t rank_ = 0;
  Index element_bytes_;
  Index run_bytes_;
  // Whether a run repeats one source element.
  bool is_broadcast_ = false;
  CopyKernel copy_kernel_;
  // This is set if the last two axes are swapped between source and destination.
  TransposeKernel transpose_ = nullptr;
  // Whether the last axis has 2 to 4 elements, which are interleaved in the destination or else in the source.
  bool is_narrow_ = false;
};

}  // namespace tarn

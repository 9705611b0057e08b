#pragma once

#include <numeric>

#include "core/kernels/pooling/cpu/tiling.h"

namespace tarn::pooling {

// A box of elements in a tensor or in scratch memory. Its channels are contiguous.
struct BoxView {
  std::byte* data = nullptr;
  Extent size{};
  Extent byte_strides{};
  bool partials = false;

  static BoxView dense(std::byte* data, const Extent& size, Index element_bytes, bool partials);
};

// The passes of the separable kernel over one output tile. Each pass fills its `dst` view.
struct TilePasses {
  const CpuProblem& problem;
  const Microkernels& kernels;
  const Invariants& invariants;
  const Tile& tile;
  Tile input_ranges;
  std::byte* scan_scratch;

  // Returns whether reduce() uses a Scan along this axis, whose cost per window is constant.
  static bool uses_scan(const PoolingAxis& axis);
  // Dilated windows are scanned in classes that share taps. Returns the stride within a class, in taps.
  static std::int64_t get_scan_stride(const PoolingAxis& axis) {
    return axis.stride / std::gcd(axis.stride, axis.dilation);
  }

  // Pools along one dimension. If `dst` does not hold partials, this is the last pass and applies the epilogue.
  void reduce(std::size_t dimension, const BoxView& src, const BoxView& dst) const;
  // Applies the epilogue to the partials of complete windows.
  void finish(const BoxView& src, const BoxView& dst) const;

 private:
  void for_each_divisor_region(std::size_t skipped_dimension, const BoxView& src, const BoxView& dst,
                               const auto& visit) const;
  void reduce_runs(std::size_t dimension, const BoxView& src, const BoxView& dst, TapCounts other_taps) const;
  void scan(std::size_t dimension, const BoxView& src, const BoxView& dst, TapCounts other_taps) const;
};

}  // namespace tarn::pooling

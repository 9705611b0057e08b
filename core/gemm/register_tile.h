#pragma once

// Stores a tile of sums from registers, with the residual and the clamp. Only kernel files include this.
//
// Microkernels are templates over an arithmetic A, such as F32Arithmetic. It defines the types Element and Vector,
// the operations add, multiply_add, maximum, clamp and splat, and the multiplication by one input of a Block of kKr.

#include "core/gemm/config.h"
#include "core/simd/simd.h"

// The g++ scheduler would hoist loads until the sums no longer fit in the registers.
#if defined(__clang__)
#define TARN_NO_SCHEDULING
#else
#define TARN_NO_SCHEDULING [[gnu::optimize("no-schedule-insns")]]
#endif

namespace tarn {
namespace {

using simd::All;
using simd::kBytes;
using simd::Pack;

// On AArch64, vector moves, clamps and stores compete with FMA for issue slots, while loads have their own pipes.
constexpr bool kIsAarch64 = simd::kIsa == Isa::Neon && simd::kRegisters == 32;

// The unroll factor along K. NEON loads this many consecutive inputs with one instruction.
constexpr Index kKr = 4;

template <typename A>
constexpr Index kElementBytes = sizeof(typename A::Element);
template <typename A>
constexpr Index kLaneCount = kBytes / kElementBytes<A>;

template <typename A, typename Count = All>
TARN_INLINE auto load_vector(const std::byte* address, Count count = {}) {
  return simd::as<typename A::Vector>(simd::load<simd::Vec<typename A::Element>>(address, count));
}

template <typename A, typename Count = All>
TARN_INLINE void store_vector(std::byte* address, typename A::Vector value, Count count = {}) {
  simd::store(address, simd::as<simd::Vec<typename A::Element>>(value), count);
}

// Calls `body(i)` for each compile-time constant i in [0, kCount).
template <Index kCount, typename Body>
TARN_INLINE void unroll(const Body& body) {
  [&]<Index... kIndex>(std::integer_sequence<Index, kIndex...>) TARN_INLINED {
    (body(std::integral_constant<Index, kIndex>()), ...);
  }(std::make_integer_sequence<Index, kCount>());
}

// Calls `body(clamp)` with the cheapest function that clamps a vector to the tile's bounds.
template <typename A, typename Body>
TARN_INLINE void dispatch_clamp(const OutputTile& tile, const Body& body) {
  const auto min = A::splat(tile.min);
  const auto max = A::splat(tile.max);
  if (!tile.has_clamp) {
    body([](auto sum) TARN_INLINED { return sum; });
  } else if (kIsAarch64 && tile.max == __builtin_inff()) {
    body([&](auto sum) TARN_INLINED { return A::maximum(min, sum); });
  } else {
    body([&](auto sum) TARN_INLINED { return A::clamp(sum, min, max); });
  }
}

// The offsets are in bytes from the tile's first row.
template <typename A, typename Count>
TARN_INLINE void store_sum(typename A::Vector sum, const OutputTile& tile, Index offset, Index residual_offset,
                           Count count) {
  if (tile.residual != nullptr) sum = A::add(sum, load_vector<A>(tile.residual + residual_offset, count));
  if (tile.has_clamp) sum = A::clamp(sum, A::splat(tile.min), A::splat(tile.max));
  store_vector<A>(tile.output + offset, sum, count);
}

// Stores a register tile that extends past the last row or column. It is not inlined, so that microkernels stay small.
template <typename A>
[[gnu::noinline]] void store_partial_tile(const typename A::Vector* sums, Index vectors_per_row,
                                          const OutputTile& output_tile, Index first_row, Index row_count,
                                          Index first_column) {
  // The stores cannot alias a local copy.
  const OutputTile tile = output_tile;
  for (Index row = first_row; row < first_row + row_count; ++row) {
    for (Index vector = 0; vector < vectors_per_row; ++vector) {
      const Index column = first_column + (vector * kLaneCount<A>);
      const Index offset = column * kElementBytes<A>;
      store_sum<A>(*sums++, tile, (row * tile.stride) + offset, (row * tile.residual_stride) + offset,
                   simd::min(kLaneCount<A>, tile.column_count - column));
    }
  }
}

// Stores the first `row_count` rows of a register tile that starts at `row` and `column`.
template <typename A, Index kRows, Index kVectors>
TARN_INLINE void store_tile(Pack<typename A::Vector, kRows * kVectors>& sums, const OutputTile& tile, Index row,
                            Index row_count, Index column) {
  constexpr Index kSumCount = kRows * kVectors;
  const Index last_column = column + ((kVectors - 1) * kLaneCount<A>);
  const Index last_lane_count = simd::min(kLaneCount<A>, tile.column_count - last_column);
  if (row_count < kRows || (!simd::kHasMasks && last_lane_count < kLaneCount<A>)) [[unlikely]] {
    // Taking the address of `sums` would move them out of the registers.
    Pack<typename A::Vector, kSumCount> copy;
    unroll<kSumCount>([&](Index i) TARN_INLINED { copy[i] = sums[i]; });
    store_partial_tile<A>(copy.items, kVectors, tile, row, row_count, column);
    return;
  }
  // Calls `visit(sum, address, lane_count)` for each vector.
  const auto for_each_sum = [&](auto* address, Index stride, const auto& visit) TARN_INLINED {
    address = simd::opaque(address + (row * stride) + (column * kElementBytes<A>));
    unroll<kSumCount>([&](auto i) TARN_INLINED {
      constexpr Index kVector = decltype(i)::value % kVectors;
      if (i > 0 && kVector == 0) address = simd::opaque(address + stride);
      if constexpr (simd::kHasMasks && kVector + 1 == kVectors) {
        visit(sums[i], address + (kVector * kBytes), last_lane_count);
      } else {
        visit(sums[i], address + (kVector * kBytes), All{});
      }
    });
  };
  if (tile.residual != nullptr) {
    for_each_sum(tile.residual, tile.residual_stride, [](auto& sum, const std::byte* address, auto count) TARN_INLINED {
      sum = A::add(sum, load_vector<A>(address, count));
    });
  }
  dispatch_clamp<A>(tile, [&](const auto& clamp) TARN_INLINED {
    for_each_sum(tile.output, tile.stride, [&](auto sum, std::byte* address, auto count) TARN_INLINED {
      store_vector<A>(address, clamp(sum), count);
    });
  });
}

}  // namespace
}  // namespace tarn

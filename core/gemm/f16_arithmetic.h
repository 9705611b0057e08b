#pragma once

// Only *.fp16.cpp files include this.

#include "core/gemm/register_tile.h"

namespace tarn {
namespace {

struct F16Arithmetic {
  // The bits of an F16 value.
  using Element = std::uint16_t;
  using Vector = float16x8_t;
  using Block = float16x4_t;
  static constexpr GemmType kType = kGemmF16;
  static constexpr bool kHasBlockRegisters = true;

  TARN_INLINE static Vector splat(float value) { return vdupq_n_f16(static_cast<float16_t>(value)); }
  TARN_INLINE static Vector broadcast(const std::byte* address) {
    return simd::as<Vector>(simd::splat(simd::load_unaligned<Element>(address)));
  }
  TARN_INLINE static Vector add(Vector a, Vector b) { return vaddq_f16(a, b); }
  TARN_INLINE static Vector multiply_add(Vector a, Vector b, Vector c) { return vfmaq_f16(c, a, b); }
  TARN_INLINE static Vector maximum(Vector a, Vector b) { return vmaxq_f16(a, b); }
  TARN_INLINE static Vector clamp(Vector a, Vector min, Vector max) { return vminq_f16(max, vmaxq_f16(min, a)); }
  TARN_INLINE static Block load_block(const std::byte* address) { return simd::load_unaligned<Block>(address); }
  template <Index kLane>
  TARN_INLINE static Vector multiply_add_lane(Vector weights, Block block, Vector sum) {
#if defined(__clang__)
    return vfmaq_lane_f16(sum, weights, block, kLane);
#else
    // With the intrinsic, g++ 16 copies each lane to a register of its own, and spills the sums.
    asm("fmla %0.8h, %1.8h, %2.h[%c3]" : "+w"(sum) : "w"(weights), "x"(block), "i"(kLane));
    return sum;
#endif
  }
};

// The F32 accumulators of one F16 vector.
struct WideSums {
  float32x4_t low{};
  float32x4_t high{};

  TARN_INLINE void add_product(float16x8_t a, float16x8_t b) {
    low = vfmaq_f32(low, vcvt_f32_f16(vget_low_f16(a)), vcvt_f32_f16(vget_low_f16(b)));
    high = vfmaq_f32(high, vcvt_high_f32_f16(a), vcvt_high_f32_f16(b));
  }
  TARN_INLINE void add(float16x8_t a) { add_product(a, F16Arithmetic::splat(1)); }
};

// Replaces the non-finite outputs by `compute_sums(row, column)` plus the bias and the residual, and clamps all
// outputs. Finite outputs are kept, so that no result depends on how the work was partitioned.
template <typename ComputeSums>
TARN_INLINE void recompute_non_finite(const OutputTile& tile, Index row_count, const std::byte* bias,
                                      const ComputeSums& compute_sums) {
  using A = F16Arithmetic;
  OutputTile clamp_only = tile;
  clamp_only.residual = nullptr;
  for (Index row = 0; row < row_count; ++row) {
    for (Index column = 0; column < tile.column_count; column += kLaneCount<A>) {
      const Index offset = column * kElementBytes<A>;
      const Index count = simd::min(kLaneCount<A>, tile.column_count - column);
      float16x8_t result = load_vector<A>(tile.output + (row * tile.stride) + offset, count);
      const uint16x8_t is_finite = vcaltq_f16(result, A::splat(__builtin_inff()));
      if (vminvq_u16(is_finite) == 0) {
        WideSums sums = compute_sums(row, column);
        if (bias != nullptr) sums.add(load_vector<A>(bias + offset));
        if (tile.residual != nullptr) {
          sums.add(load_vector<A>(tile.residual + (row * tile.residual_stride) + offset, count));
        }
        result = vbslq_f16(is_finite, result, vcvt_high_f16_f32(vcvt_f16_f32(sums.low), sums.high));
      }
      store_partial_tile<A>(&result, 1, clamp_only, row, 1, column);
    }
  }
}

}  // namespace
}  // namespace tarn

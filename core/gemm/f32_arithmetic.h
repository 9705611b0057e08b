#pragma once

#include "core/gemm/register_tile.h"

namespace tarn {
namespace {

struct F32Arithmetic {
  using Element = float;
  using Vector = simd::Floats;
  static constexpr GemmType kType = kGemmF32;

  TARN_INLINE static Vector splat(float value) { return simd::splat(value); }
  TARN_INLINE static Vector broadcast(const std::byte* address) { return splat(simd::load_unaligned<float>(address)); }
  TARN_INLINE static Vector add(Vector a, Vector b) { return simd::add(a, b); }
#if defined(__arm__)
  // g++ does not vectorize the operator on Armv7.
  TARN_INLINE static Vector subtract(Vector a, Vector b) { return vsubq_f32(a, b); }
#else
  TARN_INLINE static Vector subtract(Vector a, Vector b) { return a - b; }
#endif
  TARN_INLINE static Vector multiply_add(Vector a, Vector b, Vector c) { return simd::multiply_add(a, b, c); }
  TARN_INLINE static Vector maximum(Vector value, Vector accumulator) { return simd::max_with_nan(value, accumulator); }
  TARN_INLINE static Vector clamp(Vector a, Vector min, Vector max) { return simd::clamp_with_nan(a, min, max); }

#if defined(__aarch64__)
  static constexpr bool kHasBlockRegisters = true;
  using Block = Vector;
  TARN_INLINE static Block load_block(const std::byte* address) { return simd::load<Block>(address); }
  template <Index kLane>
  TARN_INLINE static Vector multiply_add_lane(Vector weights, Block block, Vector sum) {
    // With the intrinsic, g++ 16 moves the sums between registers inside the loop.
    asm("fmla %0.4s, %1.4s, %2.s[%c3]" : "+w"(sum) : "w"(weights), "w"(block), "i"(kLane));
    return sum;
  }
#else
  // These targets broadcast from memory at no extra cost, or cannot multiply by a lane.
  static constexpr bool kHasBlockRegisters = false;
  using Block = const std::byte*;
  TARN_INLINE static Block load_block(const std::byte* address) { return address; }
  template <Index kLane>
  TARN_INLINE static Vector multiply_add_lane(Vector weights, Block block, Vector sum) {
    return multiply_add(weights, broadcast(block + (kLane * sizeof(float))), sum);
  }
#endif
};

}  // namespace
}  // namespace tarn

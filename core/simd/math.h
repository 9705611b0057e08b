#pragma once

// Elementary functions of Floats, written once over the portable SIMD API.

#include "core/simd/simd.h"

namespace tarn::simd {
namespace {

// g++ does not vectorize the operators on Armv7.
TARN_INLINE Floats subtract(Floats a, Floats b) { return multiply_add(b, splat(-1.F), a); }
TARN_INLINE Floats negate(Floats a) { return as<Floats>(as<Ints>(a) ^ INT32_MIN); }
TARN_INLINE Floats absolute(Floats a) { return as<Floats>(as<Ints>(a) & INT32_MAX); }
TARN_INLINE Floats clamp_with_nan(Floats a, float low, float high) {
  return clamp_with_nan(a, splat(low), splat(high));
}

// exp(x) is `2 * half_power * (1 + remainder)`.
struct Exponential {
  Floats half_power;
  Floats remainder;
};

// The result holds half of the power of two, so that it overflows no sooner than exp(x). At the bounds of the input
// range it is 0 and infinity.
TARN_INLINE Exponential split_exponential(Floats x) {
  // The sum has no fraction bits, so it rounds x / ln 2 and leaves a biased exponent in the low bits.
  const Floats shift = splat(0x1.8p23F + 126);
  const Floats shifted = multiply_add(x, splat(1.44269504F), shift);
  const Floats power = add(shifted, negate(shift));
  // ln 2 is split into two terms, so that the product with the first is exact.
  const Floats r = multiply_add(power, splat(-1.42860677e-6F), multiply_add(power, splat(-0x1.62E4p-1F), x));
  // The polynomial is a minimax fit for |r| <= ln 2 / 2, with a relative error of 1.1e-7.
  Floats sum = multiply_add(r, splat(0.00831252523F), splat(0.0418903083F));
  sum = multiply_add(r, sum, splat(0.166671157F));
  sum = multiply_add(r, sum, splat(0.499992311F));
  return {as<Floats>(as<Vec<std::uint32_t>>(shifted) << 23), multiply_add(multiply(r, r), sum, r)};
}

// Results below 1.7e-38 are 0.
TARN_INLINE Floats exponential(Floats x) {
  const Exponential parts = split_exponential(clamp_with_nan(x, -87.3F, 89.3F));
  return multiply(multiply_add(parts.remainder, splat(2.F), splat(2.F)), parts.half_power);
}

// The computation uses exp(2x) - 1, which keeps small results accurate.
TARN_INLINE Floats hyperbolic_tangent(Floats x) {
  const Exponential parts = split_exponential(clamp_with_nan(add(x, x), -20, 20));
  const Floats half = multiply_add(parts.remainder, parts.half_power, add(parts.half_power, splat(-0.5F)));
  return half / add(half, splat(1.F));
}

}  // namespace
}  // namespace tarn::simd

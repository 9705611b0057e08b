// Quantizes or dequantizes a dense tensor.
//
// variants: QUANTIZE=1 IN_BYTES=2|4 OUT_BYTES=1|2
// variants: QUANTIZE=0 IN_BYTES=1|2 OUT_BYTES=2|4

#include "dense_access.glsl"

PARAMETERS {
  float scale;
  int zero_point;
  // The range of the quantized type, minus the zero point.
  float lowest;
  float highest;
  bool is_signed;
  int element_count;
};

#if QUANTIZE

// Returns |value| / scale, rounded as in IEEE 754, or at least 2^23 if it is that large. A driver's division may be
// off by 2.5 ulps, which would round some ties differently, so the remainder of the significands corrects it.
vec4 divide_by_scale(uvec4 value) {
  ivec4 exponent = ivec4(value >> 23) & 0xff;
  ivec4 dividend = mix(ivec4(value & 0x7fffffu) | 0x800000, ivec4(0), equal(exponent, ivec4(0)));
  int divisor = (floatBitsToInt(scale) & 0x7fffff) | 0x800000;
  float reciprocal = 1.0 / float(divisor);
  ivec4 shift = 23 + ivec4(lessThan(dividend, ivec4(divisor)));
  ivec4 estimate = ivec4(ldexp(vec4(dividend) * reciprocal, shift));
  // Both terms wrap, but their difference is small.
  ivec4 remainder = (dividend << shift) - estimate * divisor;
  ivec4 correction = ivec4(floor(vec4(remainder) * reciprocal));
  correction += ivec4(greaterThan(2 * (remainder - correction * divisor), ivec4(divisor)));
  ivec4 power = clamp(exponent - (floatBitsToInt(scale) >> 23) - shift, -32, 0);
  return ldexp(vec4(estimate + correction), mix(power, ivec4(0), equal(exponent, ivec4(0xff))));
}

uvec4 convert(uvec4 bits) {
  // NaN is detected by its bits, as a driver may assume that no float is NaN.
#if IN_BYTES == 4
  bvec4 is_nan = greaterThan(bits & 0x7fffffffu, uvec4(0x7f800000u));
#else
  bvec4 is_nan = greaterThan(bits & 0x7fffu, uvec4(0x7c00u));
  vec4 value = vec4(unpackHalf2x16(bits.x | (bits.y << 16)), unpackHalf2x16(bits.z | (bits.w << 16)));
  bits = floatBitsToUint(value);
#endif
  vec4 magnitude = divide_by_scale(mix(bits, uvec4(0u), is_nan));
  vec4 scaled = clamp(mix(magnitude, -magnitude, lessThan(ivec4(bits), ivec4(0))), lowest, highest);
  return uvec4(ivec4(roundEven(scaled)) + zero_point);
}

#else

uvec4 convert(uvec4 bits) {
  ivec4 quantized = is_signed ? bitfieldExtract(ivec4(bits), 0, 8 * IN_BYTES) : ivec4(bits);
  vec4 value = vec4(quantized - zero_point) * scale;
#if OUT_BYTES == 4
  return floatBitsToUint(value);
#else
  return uvec2(packHalf2x16(value.xy), packHalf2x16(value.zw)).xxyy >> uvec4(0, 16, 0, 16);
#endif
}

#endif

void main() {
  int index = INVOCATION_ID.x;
  if (index * 4 < element_count) store_vec4(index, convert(load_vec4(index)), element_count - index * 4);
}

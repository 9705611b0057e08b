// The activations of include/tarn/activation.h, selected by a uniform. A shader declares `Activation activation;` in
// its PARAMETERS, and to_gles_activation() of core/kernels/elementwise/activation.h fills it.

struct Activation {
  int id;
  float alpha;
  float beta;
};

// Returns x where it is NaN, and `result` elsewhere. It tests the bits, as a driver may assume that no float is NaN.
vec4 propagate_nan(vec4 x, vec4 result) {
  return mix(result, x, greaterThan(floatBitsToUint(x) & 0x7fffffffu, uvec4(0x7f800000u)));
}

// Division is accurate only for divisors below 2^126, so the exponential is bounded.
vec4 sigmoid(vec4 x) { return mix(1.0 / (1.0 + exp(-max(x, -87.0))), vec4(0.0), lessThan(x, vec4(-87.0))); }

// The built-in tanh() may overflow, and loses small results to cancellation.
vec4 hyperbolic_tangent(vec4 x) {
  vec4 square = x * x;
  vec4 series = x + x * square * (-1.0 / 3.0 + square * (2.0 / 15.0 + square * (-17.0 / 315.0)));
  return mix(2.0 * sigmoid(2.0 * clamp(x, -10.0, 10.0)) - 1.0, series, lessThan(square, vec4(0.0625)));
}

vec4 activate(vec4 x, Activation function) {
  float alpha = function.alpha;
  float beta = function.beta;
  vec4 result = x;
  APPLY_OPERATION(ActivationType, function.id);
  return propagate_nan(x, result);
}

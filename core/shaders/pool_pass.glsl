// The parameters of a pooling pass, which core/kernels/pooling/gles/dispatch.cpp fills in. Addresses are in bytes.
// Intermediate addresses may wrap around, provided that the final address is correct.

#include "words.glsl"

layout(local_size_x = GROUP_SIZE) in;

// Values of TYPE, src_type and dst_type. QU8 and QS8 are both Q8.
#define F32 0
#define F16 1
#define Q16 2
#define Q8 3

// Values of OP.
#define MAX 0
#define SUM 1
#define SQUARES 2
#define WIDE_SUM 3

// Values of WINDOW. SLIDING and HALVING are a single-pass Max or Average with two or three taps per axis and no
// dilation. SLIDING has three rows and stride 1, and HALVING has stride 2.
#define ANY 0
#define SLIDING 1
#define HALVING 2
#ifndef WINDOW
#define WINDOW ANY
#endif

// STRIDE is nonzero only in variants that support one stride along X.
#ifndef STRIDE
#define STRIDE 0
#endif

// An `if` on a uniform that is 0 or 1. Mesa runs both sides of a short `if` and selects, but keeps a loop as a branch.
#define WHEN(flag) for (int once = 0; once < (flag); ++once)

struct Windows {
  int input_size;
  int size;
  int stride;
  int pad;
  int dilation;
  // Output i has the taps from ceil(n / denominator) to ceil((n + edge_width) / denominator), clipped to [0, size),
  // where n = edge_origin + i * edge_slope. Adaptive bins are described as windows with stride 0.
  int edge_origin;
  int edge_slope;
  int edge_width;
  int denominator;
  float reciprocal;
  // Each window may be split into chunks, which then are the outputs.
  int chunk_count;
  float chunk_count_reciprocal;
  int chunk_taps;
};

struct Axis {
  float invocations;
  float invocations_reciprocal;
  // The range of outputs that this dispatch computes.
  int first;
  int end;
  int src_stride_bytes;
  int dst_stride_bytes;
  int aux_stride_bytes;
  Windows taps;
  // This axis's factor of the divisor is the number of valid taps of these windows.
  Windows divisor_windows;
};

// The axes in iteration order, innermost first. Only X, Y and Z have windows.
#define LANE 0
#define X 1
#define Y 2
#define Z 3
#define PLANE 4
#define BATCH 5

PARAMETERS {
  Axis axes[6];
  int invocations;
  // Offsets from the start of the bound source range to the element at X = Y = Z = 0, and to its last byte.
  int src_origin;
  int src_last_byte;
  // The number of bytes that may be written from the start of a destination row.
  int row_bytes;
  // An invocation computes strip_rows outputs along Y, which are y_spacing apart.
  int strip_rows;
  int y_spacing;
  float y_spacing_reciprocal;
  int src_bits;
  int dst_bits;
  int src_type;
  int dst_type;
  // Whether indices, or the high words of wide sums, are read and written.
  bool aux_src;
  bool aux_dst;
  // XOR with sign_flip makes quantized values unsigned. src_zero_point applies to the unsigned values.
  uint sign_flip;
  int src_zero_point;
  // A word whose elements are the reduction's identity.
  uint identity;
  // L2 squares in its first pass, and takes the root in its last.
  bool squares_input;
  int takes_root;
  // The factor of the divisor that is the same for every window.
  int divisor;
  // Whether the other factor varies between outputs, and whether it varies along a row.
  int divisor_varies;
  int row_divisor_varies;
  // The input scale divided by the output scale.
  float rescale;
  int dst_zero_point;
  // Sums use the float bounds, which exclude the zero point. Max uses the words of packed elements.
  int has_clamp;
  float clamp_min;
  float clamp_max;
  uint clamp_min_word;
  uint clamp_max_word;
};

// The position of an invocation's first output.
struct OutputPosition {
  ivec3 xyz;
  // This is relative to the dispatch's first lane.
  int lane;
  // The address of the source element at X = Y = Z = 0.
  int src;
  int dst;
  int aux;
};

// Divides integers below 2^21. Mali multiplies floats much faster than 32-bit integers.
float divide_floor(float value, float reciprocal) { return floor((value + 0.5) * reciprocal); }

int pop_digit(inout float index, Axis axis) {
  float dividend = index;
  index = divide_floor(dividend, axis.invocations_reciprocal);
  return int(dividend - index * axis.invocations);
}

// `tile` is the number of outputs per invocation along LANE and X. `has_strips` enables strip_rows along Y.
OutputPosition locate_output(int invocation, ivec2 tile, bool has_strips) {
  float index = float(invocation);
  int digits[6];
  digits[LANE] = pop_digit(index, axes[LANE]) * tile.x;
  digits[X] = pop_digit(index, axes[X]) * tile.y;
  digits[Y] = pop_digit(index, axes[Y]);
  digits[Z] = pop_digit(index, axes[Z]);
  digits[PLANE] = pop_digit(index, axes[PLANE]);
  digits[BATCH] = int(index);
  if (has_strips && WINDOW != ANY) digits[Y] *= strip_rows;
  if (has_strips && WINDOW == ANY) {
    digits[Y] += int(divide_floor(float(digits[Y]), y_spacing_reciprocal)) * y_spacing * (strip_rows - 1);
  }
  OutputPosition position;
  position.xyz = ivec3(digits[X] + axes[X].first, digits[Y] + axes[Y].first, digits[Z] + axes[Z].first);
  position.lane = digits[LANE];
  position.src = base_bytes[1] + src_origin;
  position.dst = base_bytes[0];
  position.aux = base_bytes[2];
  for (int i = 0; i < 6; ++i) {
    if (i < X || i > Z) position.src += digits[i] * axes[i].src_stride_bytes;
    position.dst += digits[i] * axes[i].dst_stride_bytes;
    position.aux += digits[i] * axes[i].aux_stride_bytes;
  }
  return position;
}

struct Taps {
  int first;
  int count;
};

// `bounds` are the tap indices at which the input starts and ends, before clipping to the window.
Taps clip_taps(Windows windows, int index, int chunk, ivec2 bounds) {
  int skipped = max(bounds.x, 0) + chunk * windows.chunk_taps;
  return Taps(index * windows.stride - windows.pad + skipped * windows.dilation,
              min(min(bounds.y, windows.size) - skipped, windows.chunk_taps));
}

ivec2 get_tap_bounds(Windows windows, int index) {
  ivec2 bounds = windows.edge_origin + index * windows.edge_slope + ivec2(0, windows.edge_width);
  if (WINDOW != ANY || windows.denominator == 1) return bounds;
  return ivec2(ceil((vec2(bounds) - 0.5) * windows.reciprocal));
}

// Returns the valid taps of an output's window or chunk, using float division. An empty count may be negative.
Taps get_taps(Windows windows, int output_index) {
  int index = output_index;
  if (WINDOW == ANY && windows.chunk_count > 1) index = int(divide_floor(float(index), windows.chunk_count_reciprocal));
  int chunk = WINDOW == ANY ? output_index - index * windows.chunk_count : 0;
  return clip_taps(windows, index, chunk, get_tap_bounds(windows, index));
}

// Returns the same count, for windows that are not split into chunks.
int count_taps(Windows windows, int index) {
  ivec2 bounds = get_tap_bounds(windows, index);
  return min(bounds.y, windows.size) - max(bounds.x, 0);
}

#define DIVISOR_FACTOR(axis, index) count_taps(axes[axis].divisor_windows, index)

// The estimate is the rounded quotient or one more. The test is exact, because quantized sums stay below 2^23.
int quantize_sum(float sum, float sum_divisor) {
  float dividend = sum * rescale + 0.5 * sum_divisor;
  float estimate = floor(dividend / sum_divisor + 0.5);
  return int(clamp(estimate - float(estimate * sum_divisor > dividend), clamp_min, clamp_max)) + dst_zero_point;
}

// Returns the output elements for four sums, each in the low bits of a word.
uvec4 finish_sums(vec4 sums, vec4 divisors, int type) {
  if (WINDOW == ANY) {
    WHEN(takes_root) {
      sums = sqrt(sums / divisors);
      divisors = vec4(1.0);
    }
  } else if (type == Q8) {
    // The divisor is at most 256, so only ties are within 1/2048 of a tie.
    const float kHalf = 0.5 + 1.0 / 2048.0;
    float zero = float(dst_zero_point) + kHalf + 256.0;
    return uvec4(clamp(sums * (rescale / divisors), clamp_min, clamp_max) + zero) & 0xffu;
  }
  if (type >= Q16) {
    ivec4 quantized = ivec4(0);
#if STRIDE == 3
    // The bound is 4. Deriving it from a uniform keeps the loop rolled, which avoids spills on Midgard.
    for (int i = 0; i < min(dst_bits, 4); ++i, sums = sums.yzwx, divisors = divisors.yzwx) {
      quantized = ivec4(quantized.yzw, quantize_sum(sums.x, divisors.x));
    }
#else
    for (int i = 0; i < 4; ++i) quantized[i] = quantize_sum(sums[i], divisors[i]);
#endif
    return uvec4(quantized) & (type == Q16 ? 0xffffu : 0xffu);
  }
  vec4 results = sums / divisors;
  WHEN(has_clamp) {
    bvec4 is_nan = greaterThan(floatBitsToUint(results) << 1, uvec4(0xff000000u));
    results = mix(clamp(results, clamp_min, clamp_max), results, is_nan);
  }
  if (type == F32) return floatBitsToUint(results);
  uvec2 pairs = uvec2(packHalf2x16(results.xy), packHalf2x16(results.zw));
  return uvec4(pairs.x & 0xffffu, pairs.x >> 16, pairs.y & 0xffffu, pairs.y >> 16);
}

// Normalizes contiguous rows. With SHARED a workgroup computes a row, and otherwise an invocation does.
//
// variants: SHARED=0|1 VEC4=0|1 OUT_BYTES=2|4

#include "strided_access.glsl"

layout(std430, binding = 1) readonly buffer Input { INPUT_WORDS input_words[]; };
layout(std430, binding = 2) readonly buffer Scale { INPUT_WORDS scale_words[]; };
layout(std430, binding = 3) readonly buffer Bias { INPUT_WORDS bias_words[]; };

PARAMETERS {
  ivec4 iterator_strides[6];
  Divisor iterator_sizes[6];
  int iterator_rank;
  int element_count;
  int row_length;
  bool has_bias;
  float epsilon;
};

#include "strided_iterator.glsl"

#define LOAD_FLOATS(words, addresses) to_floats(LOAD_ELEMENTS(words, addresses, OUT_BYTES), OUT_BYTES)

#if SHARED

const int kStride = 4 * GROUP_SIZE;
const int kFanIn = 8;
shared vec2 lane_sums[GROUP_SIZE];
shared vec2 subtotals[GROUP_SIZE / kFanIn];

// Returns the workgroup's sum to every invocation.
vec2 add_lanes(vec2 sums) {
  int lane = int(gl_LocalInvocationID.x);
  lane_sums[lane] = sums;
  memoryBarrierShared();
  barrier();
  if (lane < GROUP_SIZE / kFanIn) {
    vec2 subtotal = vec2(0.0);
    for (int i = 0; i < kFanIn; ++i) subtotal += lane_sums[lane * kFanIn + i];
    subtotals[lane] = subtotal;
  }
  memoryBarrierShared();
  barrier();
  vec2 total = vec2(0.0);
  for (int i = 0; i < GROUP_SIZE / kFanIn; ++i) total += subtotals[i];
  return total;
}

#else

const int kStride = 4;
vec2 add_lanes(vec2 sums) { return sums; }

#endif

// Returns the byte offsets of four elements in a row. Indices past the end are clamped to the last element.
ivec4 get_offsets(int index) {
  ivec4 indices = index + ivec4(0, 1, 2, 3);
  return (VEC4 == 1 ? indices : min(indices, row_length - 1)) * OUT_BYTES;
}

// Returns the means of `x - center` and of its square over the row.
vec2 compute_moments(int row_address, int first_index, float center) {
  vec4 sums = vec4(0.0);
  vec4 squares = vec4(0.0);
  for (int index = first_index; index < row_length; index += kStride) {
    vec4 deviations = LOAD_FLOATS(input_words, row_address + get_offsets(index)) - center;
    if (VEC4 == 0) deviations = mix(vec4(0.0), deviations, lessThan(index + ivec4(0, 1, 2, 3), ivec4(row_length)));
    sums += deviations;
    squares += deviations * deviations;
  }
  return add_lanes(vec2(dot(sums, vec4(1.0)), dot(squares, vec4(1.0)))) / float(row_length);
}

void main() {
#if SHARED
  int row = GROUP_ID.x;
  int first_index = 4 * int(gl_LocalInvocationID.x);
#else
  int row = INVOCATION_ID.x;
  const int first_index = 0;
  if (row >= element_count) return;
#endif
  ivec4 start = get_addresses(row);

  // This is the corrected two-pass algorithm, as in core/kernels/layer_normalization/cpu.simd.cpp.
  float mean = compute_moments(start.y, first_index, 0.0).x;
  vec2 moments = compute_moments(start.y, first_index, mean);
  float mean_error = moments.x;
  float inverse_deviation = inversesqrt(max(moments.y - mean_error * mean_error, 0.0) + epsilon);

  for (int index = first_index; index < row_length; index += kStride) {
    ivec4 offsets = get_offsets(index);
    vec4 deviations = (LOAD_FLOATS(input_words, start.y + offsets) - mean) - mean_error;
    vec4 result = deviations * inverse_deviation * LOAD_FLOATS(scale_words, start.z + offsets);
    if (has_bias) result += LOAD_FLOATS(bias_words, start.w + offsets);
    store_elements(start.x + offsets, from_floats(result));
  }
}

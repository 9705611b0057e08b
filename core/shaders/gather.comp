// Copies or interpolates along one axis, using a table of indices and weights. An invocation writes four elements.
//
// variants: VEC4=0 OUT_BYTES=1
// variants: VEC4=0|1 OUT_BYTES=2|4

#include "strided_access.glsl"

layout(std430, binding = 1) readonly buffer Input { INPUT_WORDS input_words[]; };
layout(std430, binding = 2) readonly buffer Table { ivec2 taps[]; };

PARAMETERS {
  ivec4 iterator_strides[6];
  Divisor iterator_sizes[6];
  int iterator_rank;
  int element_count;
  // The index along the axis at which the bound range of the input starts.
  int first_index;
  int axis_stride_bytes;
  bool interpolates;
};

#include "strided_iterator.glsl"

void main() {
  int index = INVOCATION_ID.x * 4;
  if (index >= element_count) return;
  Addresses addresses = get_vec4_addresses(index);
  ivec4 tap_indices = addresses.binding[2] >> 3;
#if VEC4
  ivec4 low = taps[tap_indices.x].xyxy;
  ivec4 high = low;
#else
  ivec4 low = ivec4(taps[tap_indices.x], taps[tap_indices.y]);
  ivec4 high = ivec4(taps[tap_indices.z], taps[tap_indices.w]);
#endif
  ivec4 source = addresses.binding[1] + (ivec4(low.xz, high.xz) - first_index) * axis_stride_bytes;
  uvec4 bits = LOAD_ELEMENTS(input_words, source, OUT_BYTES);
  if (interpolates) {
    ivec4 weight_bits = ivec4(low.yw, high.yw);
    bvec4 has_weight = notEqual(weight_bits, ivec4(0));
    source += ivec4(has_weight) * axis_stride_bytes;
    vec4 weights = intBitsToFloat(weight_bits);
    vec4 next = to_floats(LOAD_ELEMENTS(input_words, source, OUT_BYTES), OUT_BYTES);
    bits = mix(bits, from_floats(to_floats(bits, OUT_BYTES) * (1.0 - weights) + next * weights), has_weight);
  }
  store_elements(addresses.binding[0], bits);
}

// Loads and stores the bits of four adjacent elements, in dense tensors that are aligned to 16 bytes.
// The shader defines IN_BYTES and OUT_BYTES. core/kernels/dense_pass.h plans it.

#include "words.glsl"

layout(local_size_x = GROUP_SIZE) in;

#if IN_BYTES == 4
layout(std430, binding = 1) readonly buffer Input { uvec4 input_elements[]; };
uvec4 unpack_elements(uvec4 bits) { return bits; }
#elif IN_BYTES == 2
layout(std430, binding = 1) readonly buffer Input { uvec2 input_elements[]; };
uvec4 unpack_elements(uvec2 bits) { return (bits.xxyy >> uvec4(0, 16, 0, 16)) & 0xffffu; }
#else
layout(std430, binding = 1) readonly buffer Input { uint input_elements[]; };
uvec4 unpack_elements(uint bits) { return (uvec4(bits) >> uvec4(0, 8, 16, 24)) & 0xffu; }
#endif

uvec4 load_vec4(int index) { return unpack_elements(input_elements[base_bytes[1] / (4 * IN_BYTES) + index]); }

// Stores no more than the tensor's `remaining` elements.
void store_vec4(int index, uvec4 bits, int remaining) {
  int word = (base_bytes[0] >> 2) + index * OUT_BYTES;
  uvec4 mask = ~get_byte_mask(min(remaining, 4) * OUT_BYTES);
#if OUT_BYTES == 4
  store_word(word, bits.x, mask.x);
  store_word(word + 1, bits.y, mask.y);
  store_word(word + 2, bits.z, mask.z);
  store_word(word + 3, bits.w, mask.w);
#elif OUT_BYTES == 2
  store_word(word, (bits.x & 0xffffu) | (bits.y << 16), mask.x);
  store_word(word + 1, (bits.z & 0xffffu) | (bits.w << 16), mask.y);
#else
  bits = (bits & 0xffu) << uvec4(0, 8, 16, 24);
  store_word(word, bits.x | bits.y | bits.z | bits.w, mask.x);
#endif
}

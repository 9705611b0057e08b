// Unpools in three phases, so that the result is independent of invocation order. SCATTER records, for each output, the
// highest input index (plus 1) that maps to it, and GATHER copies that input. Each window is a full plane, of which
// `taps.input_size` elements from `taps.pad` are bound.
//
// variants: PHASE=CLEAR|SCATTER|GATHER

#include "pool_pass.glsl"

#define CLEAR 0
#define SCATTER 1
#define GATHER 2
#define INPUT_SIZE(axis) axes[axis].divisor_windows.input_size

#if PHASE == CLEAR

// The destination is the winners buffer.
void main() {
  if (INVOCATION_ID.x < invocations) output_words[locate_output(INVOCATION_ID.x, ivec2(1), false).dst >> 2] = 0u;
}

#elif PHASE == SCATTER

// The destination binding holds the indices, and is only read. Each plane of winners is one row.
layout(std430, binding = 1) buffer Winners { uint winners[]; };

void main() {
  if (INVOCATION_ID.x >= invocations) return;
  OutputPosition position = locate_output(INVOCATION_ID.x, ivec2(1), false);
  uint index = output_words[position.dst >> 2] - uint(axes[X].taps.pad);
  if (index >= uint(axes[X].taps.input_size)) return;
  int input_index = (position.xyz.z * INPUT_SIZE(Y) + position.xyz.y) * INPUT_SIZE(X) + position.xyz.x;
  atomicMax(winners[(position.src + int(index) * axes[X].src_stride_bytes) >> 2], uint(input_index + 1));
}

#else

layout(std430, binding = 1) readonly buffer Source { uint src_words[]; };
layout(std430, binding = 2) readonly buffer Winners { int winners[]; };

#include "pool_elements.glsl"

uint compute_element(OutputPosition position) {
  int input_index = winners[position.aux >> 2] - 1;
  if (input_index < 0) return identity & get_element_mask(src_bits);
  int row = input_index / INPUT_SIZE(X);
  int z = row / INPUT_SIZE(Y);
  ivec3 xyz = ivec3(input_index - row * INPUT_SIZE(X), row - z * INPUT_SIZE(Y), z) -
             ivec3(axes[X].taps.pad, axes[Y].taps.pad, axes[Z].taps.pad);
  uvec3 bound_size = uvec3(axes[X].taps.input_size, axes[Y].taps.input_size, axes[Z].taps.input_size);
  if (any(greaterThanEqual(uvec3(xyz), bound_size))) {
    // Another launch binds that input, so the output keeps its value.
    return (output_words[position.dst >> 2] >> ((position.dst & 3) * 8)) & get_element_mask(dst_bits);
  }
  return load_element(position.src + xyz.x * axes[X].src_stride_bytes + xyz.y * axes[Y].src_stride_bytes +
                      xyz.z * axes[Z].src_stride_bytes);
}

#endif

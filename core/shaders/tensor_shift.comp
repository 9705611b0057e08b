// Copies a strided region. ALIGNED means that every chunk consists of aligned vec4s, in the input and in the output.
//
// variants: ALIGNED=0|1

#include "runs.glsl"

layout(std430, binding = 1) readonly buffer Input { uvec4 input_vectors[]; };

// Returns the source address of a byte of the run. `remaining` receives the number of bytes to the end of its chunk.
int get_input_address(Segment segment, int position, out int remaining) {
  int address = base_bytes[1] + segment.input_start + position;
  remaining = run_bytes - position;
  for (int i = 0; i < kMaxAxes; ++i) {
    if (i >= chunk_rank) break;
    int remainder = divide(position, chunk_axes[i].x, chunk_axes[i].y);
    if (i == 0) remaining = chunk_axes[0].x - remainder;
    address += position * chunk_axes[i].w;
  }
  return address;
}

void main() {
  Segment segment;
  if (!find_segment(segment)) return;
  int remaining;
#if ALIGNED
  output_vectors[segment.vector_index] = input_vectors[get_input_address(segment, segment.position, remaining) >> 4];
#else
  uvec4 value = uvec4(0u);
  for (int next = segment.begin; next < segment.end; next += remaining) {
    int address = get_input_address(segment, segment.position + next, remaining);
    int last = address + min(remaining, segment.end - next) - 1;
    // If the bytes are within one vec4, it is loaded as both halves, so that no load leaves the bound range.
    uvec4 chunk = funnel_shift(input_vectors[address >> 4], input_vectors[last >> 4], (address - next) & 15);
    value ^= (value ^ chunk) & get_byte_mask(next);
  }
  store_segment(segment, value);
#endif
}

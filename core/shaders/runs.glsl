// Writes a strided region as runs of contiguous bytes. Each invocation writes one aligned vec4 of one run.
// core/kernels/tensor_shift/gles.cpp plans it.

#include "words.glsl"

layout(local_size_x = GROUP_SIZE) in;

// A second view of the range that words.glsl writes.
layout(std430, binding = 0) writeonly buffer Vectors { uvec4 output_vectors[]; };

const int kMaxAxes = 6;

PARAMETERS {
  // Axes are innermost first. Each holds the size of the next inner axis, its reciprocal, and the output and input byte
  // strides minus the extent of that inner axis. In this form the outermost size needs no division.
  // These axes iterate over runs.
  ivec4 run_axes[kMaxAxes];
  // These iterate over the chunks of a run. A chunk is contiguous in the input too.
  ivec4 chunk_axes[kMaxAxes];
  int run_rank;
  int chunk_rank;
  int invocation_count;
  int run_bytes;
  // The fill value, replicated to eight bytes.
  uint pattern_low;
  uint pattern_high;
  // The byte offset of the input's first element in its bound range. It is positive if there are negative strides.
  int input_origin;
};

// The part of a run that one invocation writes.
struct Segment {
  int vector_index;
  // The bytes of the vec4 that belong to the run.
  int begin;
  int end;
  // The byte offset of the vec4 in the run, which is negative if the run starts inside it.
  int position;
  // The byte offset of the run's source in the input's bound range.
  int input_start;
};

// Returns false if the invocation has nothing to write.
bool find_segment(out Segment segment) {
  int index = INVOCATION_ID.x;
  bool in_range = index < invocation_count;
  int vector_in_run = index;
  ivec2 start = ivec2(base_bytes[0], input_origin);
  // A constant bound unrolls, which keeps the axes in uniform registers.
  for (int i = 0; i < kMaxAxes; ++i) {
    if (i >= run_rank) break;
    int remainder = divide(index, run_axes[i].x, run_axes[i].y);
    if (i == 0) vector_in_run = remainder;
    start += index * run_axes[i].zw;
  }
  segment.vector_index = (start.x >> 4) + vector_in_run;
  segment.position = segment.vector_index * 16 - start.x;
  segment.begin = max(-segment.position, 0);
  segment.end = min(run_bytes - segment.position, 16);
  segment.input_start = start.y;
  return in_range && segment.end > 0;
}

void store_segment(Segment segment, uvec4 value) {
  if (segment.end - segment.begin == 16) {
    output_vectors[segment.vector_index] = value;
    return;
  }
  uvec4 mask = get_byte_mask(segment.begin) & ~get_byte_mask(segment.end);
  // This is unrolled because Mesa 22.3's linker crashes on value[i] where `value` is one scalar repeated.
  store_word(segment.vector_index * 4, value.x, mask.x);
  store_word(segment.vector_index * 4 + 1, value.y, mask.y);
  store_word(segment.vector_index * 4 + 2, value.z, mask.z);
  store_word(segment.vector_index * 4 + 3, value.w, mask.w);
}

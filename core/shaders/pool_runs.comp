// Each invocation pools a run of contiguous elements, one vec4 at a time. It serves planes and wide bins in NCHW.
//
// variants: OP=MAX|SUM TYPE=F32|F16|Q16|Q8

#include "pool_pass.glsl"
#include "pool_vectors.glsl"

layout(std430, binding = 1) readonly buffer Source { uvec4 src_vectors[]; };

#if OP == MAX

#define Accumulator uvec4

Accumulator add_vector(Accumulator acc, uvec4 words) { return max_keys(acc, to_keys(words)); }

uint finish(Accumulator acc, ivec3 xyz) {
  acc = max_keys(acc, acc.zwxy);
  acc = max_keys(acc, acc.yxwz);
  for (int shift = 16; shift >= kBits; shift /= 2) acc.x = max_keys(acc.x, acc.x >> shift);
  return finish_keys(acc).x;
}

#else

#define Accumulator vec4

Accumulator add_vector(Accumulator acc, uvec4 words) {
  acc += to_terms(words);
  if (TYPE != F32) acc += to_terms(words.zwzw);
  if (TYPE == Q8) acc += to_terms(words.yyyy) + to_terms(words.wwww);
  return acc;
}

uint finish(Accumulator acc, ivec3 xyz) {
  int window_divisor = divisor;
  WHEN(divisor_varies) {
    window_divisor *= DIVISOR_FACTOR(X, xyz.x) * DIVISOR_FACTOR(Y, xyz.y) * DIVISOR_FACTOR(Z, xyz.z);
  }
  return finish_sums(vec4((acc.x + acc.y) + (acc.z + acc.w)), vec4(window_divisor), dst_type).x;
}

#endif

// Loads a vector at either end of the run, and replaces the elements outside the run with the identity.
uvec4 load_edge_vector(int index, int begin, int end) {
  uvec4 mask = get_byte_mask(begin - index * 16) & ~get_byte_mask(end - index * 16);
  return (src_vectors[index] & mask) | (identity & ~mask);
}

void main() {
  if (INVOCATION_ID.x >= invocations) return;
  OutputPosition position = locate_output(INVOCATION_ID.x, ivec2(1), false);
  Taps x = get_taps(axes[X].taps, position.xyz.x);
  int begin = position.src + x.first * kBytes + position.xyz.y * axes[Y].src_stride_bytes +
              position.xyz.z * axes[Z].src_stride_bytes;
  int end = begin + x.count * kBytes;
  Accumulator acc = Accumulator(kIdentity);
  if (x.count > 0) {
    int last = (end - 1) >> 4;
    acc = add_vector(acc, load_edge_vector(last, begin, end));
    if (last > begin >> 4) acc = add_vector(acc, load_edge_vector(begin >> 4, begin, end));
    for (int index = (begin >> 4) + 1; index < last; ++index) acc = add_vector(acc, src_vectors[index]);
  }
  int shift = (position.dst & 3) * 8;
  store_word(position.dst >> 2, finish(acc, position.xyz) << shift, (0xffffffffu >> (32 - dst_bits)) << shift);
}

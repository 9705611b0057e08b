// Pools unpadded 2x2 tiles from aligned rows of an NCHW plane or an RGB image, four pixels per invocation. It needs no
// masks or shifts, so it has less than half the arithmetic of pool_rows.comp.
//
// variants: WINDOW=HALVING CHANNELS=1 OP=MAX|SUM TYPE=F32|F16|Q8
// variants: WINDOW=HALVING CHANNELS=3 OP=SUM TYPE=F32|F16|Q8

#include "pool_pass.glsl"
#include "pool_vectors.glsl"
#include "pool_stores.glsl"
#include "pool_vec4.glsl"

#if TYPE == Q8
layout(std430, binding = 1) readonly buffer Source { uvec2 src_pairs[]; };
#else
layout(std430, binding = 1) readonly buffer Source { uvec4 src_vectors[]; };
#endif

struct AccumulatorPair {
  Accumulator low;
  Accumulator high;
};

// Combines eight elements with the eight below them.
AccumulatorPair pool_vertically(int src, int part) {
  int top = src + 8 * kBytes * part;
  int bottom = top + axes[Y].src_stride_bytes;
#if TYPE == F32
  top >>= 4;
  bottom >>= 4;
  return AccumulatorPair(combine(to_accumulator(src_vectors[top]), to_accumulator(src_vectors[bottom])),
                         combine(to_accumulator(src_vectors[top + 1]), to_accumulator(src_vectors[bottom + 1])));
#else
#if TYPE == F16
  uvec4 a = src_vectors[top >> 4];
  uvec4 b = src_vectors[bottom >> 4];
#else
  uvec4 a = src_pairs[top >> 3].xxyy;
  uvec4 b = src_pairs[bottom >> 3].xxyy;
#endif
  return AccumulatorPair(combine(to_accumulator(a), to_accumulator(b)),
                         combine(to_accumulator(a.zwzw), to_accumulator(b.zwzw)));
#endif
}

void store_outputs(int dst, int part, Accumulator acc) {
  store_vector(dst + 4 * kBytes * part, finish_words(acc, vec4(divisor)), 4 * kBytes);
}

void main() {
  if (INVOCATION_ID.x >= invocations) return;
  OutputPosition position = locate_output(INVOCATION_ID.x, ivec2(CHANNELS, 4), true);
  int src = position.src + position.xyz.x * (2 * CHANNELS * kBytes) + position.xyz.y * 2 * axes[Y].src_stride_bytes +
               position.xyz.z * axes[Z].src_stride_bytes;
  for (int remaining = min(strip_rows, axes[Y].end - position.xyz.y); remaining > 0; --remaining) {
    AccumulatorPair a = pool_vertically(src, 0);
#if CHANNELS == 1
    store_outputs(position.dst, 0, combine(Accumulator(a.low.xz, a.high.xz), Accumulator(a.low.yw, a.high.yw)));
#else
    AccumulatorPair b = pool_vertically(src, 1);
    Accumulator first = combine(Accumulator(a.low.xyz, a.high.z), Accumulator(a.low.w, a.high.xy, b.low.y));
    vec3 second_xyz = vec3(a.high.w, b.low.x, b.high.x) + vec3(b.low.zw, b.high.w);
    store_outputs(position.dst, 0, first);
    AccumulatorPair c = pool_vertically(src, 2);
    Accumulator third = combine(Accumulator(b.high.z, c.low.zw, c.high.x), Accumulator(c.low.y, c.high.yzw));
    store_outputs(position.dst, 1, Accumulator(second_xyz, b.high.y + c.low.x));
    store_outputs(position.dst, 2, third);
#endif
    src += 2 * axes[Y].src_stride_bytes;
    position.dst += axes[Y].dst_stride_bytes;
  }
}

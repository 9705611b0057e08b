// Pools four adjacent outputs of an NCHW row at stride 1, 2 or STRIDE. Source rows may be unaligned: the shader loads
// the aligned vectors around the elements that it needs, and shifts them.
//
// variants: WINDOW=SLIDING|HALVING OP=MAX|SUM TYPE=F32|F16|Q8
// variants: WINDOW=ANY OP=MAX|SUM TYPE=F32|F16|Q16|Q8
// variants: WINDOW=ANY OP=MAX|SUM TYPE=F32|F16|Q8 STRIDE=3

#include "pool_pass.glsl"
#include "pool_vectors.glsl"
#include "pool_stores.glsl"
#include "pool_vec4.glsl"

layout(std430, binding = 1) readonly buffer Source { uvec4 src_vectors[]; };

#define SHARES_ROWS 0
#include "pool_strip.glsl"

// The X coordinate of the first of the four outputs.
int column;
// The divisor without the factors of X and Y.
int slice_divisor;

vec4 get_divisors(int y) {
  vec4 divisors = vec4(slice_divisor * DIVISOR_FACTOR(Y, y));
  WHEN(row_divisor_varies) {
    for (int i = 0; i < 4; ++i) divisors[i] *= float(DIVISOR_FACTOR(X, column + i));
  }
  return divisors;
}

void store_output(Accumulator acc, int y, int address) {
  uvec4 words = finish_words(acc, OP == MAX ? vec4(1.0) : get_divisors(y));
  int bytes = 4 * (OP == MAX ? kBytes : DST_BYTES);
  store_in_row(address, words, bytes, row_bytes - column * (bytes >> 2));
}

// Elements beyond a row may be outside the bound range, so the index is clamped. They are masked later.
uvec4 load_vector(int index) { return src_vectors[min(uint(index), uint(base_bytes[1] + src_last_byte) >> 4)]; }

// Four outputs need nine elements for six taps at stride 1 or three at stride 2, and twelve for three at stride 3.
struct Segment {
  Accumulator low;
  Accumulator high;
  Accumulator tail;
};

// Only the first `count` elements of the result are valid.
Segment load_segment(int address, int count) {
  int index = address >> 4;
  int extent_bytes = (address & 15) + count * kBytes;
  uvec4 a = load_vector(index);
  uvec4 b = uvec4(0u);
  uvec4 c = uvec4(0u);
  uvec4 d = uvec4(0u);
  if (TYPE == F32 && WINDOW != ANY) {
    b = load_vector(index + 1);
  } else if (extent_bytes > 16) {
    b = load_vector(index + 1);
  }
  if ((TYPE == F32 || (TYPE == F16 && STRIDE == 3)) && extent_bytes > 32) c = load_vector(index + 2);
  if (TYPE == F32 && STRIDE == 3 && extent_bytes > 48) d = load_vector(index + 3);
  if ((address & 8) != 0) {
    a = uvec4(a.zw, b.xy);
    b = uvec4(b.zw, c.xy);
    c = uvec4(c.zw, d.xy);
    d.x = d.z;
  }
  if ((address & 4) != 0) {
    a = uvec4(a.yzw, b.x);
    b = uvec4(b.yzw, c.x);
    c = uvec4(c.yzw, d.x);
  }
#if TYPE == F32
  return Segment(to_accumulator(a), to_accumulator(b), to_accumulator(c));
#else
  int bits = (address & 3) * 8;
  a = (a >> bits) | ((uvec4(a.yzw, b.x) << 1) << (31 - bits));
  if (TYPE == Q8) return Segment(to_accumulator(a), to_accumulator(a.yyyy), to_accumulator(a.zzzz));
  b = (b >> bits) | (STRIDE == 3 ? (b.yzww << 1) << (31 - bits) : uvec4(0u));
  return Segment(to_accumulator(a), to_accumulator(a.zwzw), to_accumulator(b));
#endif
}

// `lanes` holds the elements from `x + first` onward.
Accumulator mask_padding(Accumulator lanes, int x, int first) {
  ivec4 offsets = first + ivec4(0, 1, 2, 3);
  int width = axes[X].taps.input_size;
  if (WINDOW == ANY) return mix(Accumulator(kIdentity), lanes, lessThan(uvec4(x + offsets), uvec4(width)));
  // A small window has at most two elements of padding.
  if (first == 0) lanes.xy = mix(lanes, Accumulator(kIdentity), lessThan(ivec4(x), -offsets)).xy;
  return mix(Accumulator(kIdentity), lanes, lessThan(offsets, ivec4(width - x)));
}

Segment load_taps(int address, int stride, int first_tap, int taps) {
  int x = column * stride - axes[X].taps.pad + first_tap * axes[X].taps.dilation;
  Segment segment = load_segment(address + x * kBytes, 3 * stride + taps);
  return Segment(mask_padding(segment.low, x, 0), mask_padding(segment.high, x, 4), mask_padding(segment.tail, x, 8));
}

Accumulator extract_tap(Segment segment, int stride, int tap) {
  Accumulator a = segment.low;
  Accumulator b = segment.high;
  Accumulator c = segment.tail;
  if (stride == 3) return tap == 0 ? Accumulator(a.xw, b.z, c.y) : tap == 1 ? Accumulator(a.y, b.xw, c.z)
                                                                 : Accumulator(a.z, b.y, c.xw);
  if (stride == 1) return tap == 0 ? a : tap == 1 ? Accumulator(a.yzw, b.x) : Accumulator(a.zw, b.xy);
  return tap == 0 ? Accumulator(a.xz, b.xz) : tap == 1 ? Accumulator(a.yw, b.yw) : Accumulator(a.z, b.xz, c.x);
}

Accumulator pool_row(int address) {
  const int kStride = WINDOW == HALVING ? 2 : 1;
  Segment segment = load_taps(address, kStride, 0, axes[X].taps.size);
  Accumulator acc = combine(extract_tap(segment, kStride, 0), extract_tap(segment, kStride, 1));
  return axes[X].taps.size == 3 ? combine(acc, extract_tap(segment, kStride, 2)) : acc;
}

Accumulator add_taps(Accumulator acc, Segment segment, int stride, int taps) {
  acc = combine(acc, extract_tap(segment, stride, 0));
  if (taps > 1) acc = combine(acc, extract_tap(segment, stride, 1));
  return taps > 2 ? combine(acc, extract_tap(segment, stride, 2)) : acc;
}

Accumulator add_strided_row(int stride, Accumulator acc, int address) {
  Windows windows = axes[X].taps;
  int taps_per_load = windows.dilation > 1 ? 1 : stride == 1 ? 6 : 3;
  for (int tap = 0; tap < windows.size; tap += taps_per_load) {
    int taps = min(windows.size - tap, taps_per_load);
    Segment segment = load_taps(address, stride, tap, taps);
    acc = add_taps(acc, segment, stride, taps);
    if (stride == 1 && taps > 3) {
      Segment later = Segment(Accumulator(segment.low.w, segment.high.xyz),
                              Accumulator(segment.high.w, segment.tail.xxx), segment.tail);
      acc = add_taps(acc, later, 1, taps - 3);
    }
  }
  return acc;
}

Accumulator add_row(Accumulator acc, int address) {
#if STRIDE == 3
  return add_strided_row(3, acc, address);
#else
  if (axes[X].taps.stride == 1) return add_strided_row(1, acc, address);
  return add_strided_row(2, acc, address);
#endif
}

void main() {
  if (INVOCATION_ID.x >= invocations) return;
  OutputPosition position = locate_output(INVOCATION_ID.x, ivec2(1, 4), true);
  column = position.xyz.x;
  slice_divisor = WINDOW == ANY ? divisor * DIVISOR_FACTOR(Z, position.xyz.z) : divisor;
  pool_strip(position.src + position.xyz.z * axes[Z].src_stride_bytes, position.dst, position.xyz.y);
}

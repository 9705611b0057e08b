// Pools vectors of adjacent elements that share a window: channels in NHWC, or columns of a vertical pass in NCHW. A
// vector has as many elements as four registers can accumulate, and is aligned to its size. With UNALIGNED it may start
// anywhere, and destination rows need only be word-aligned. With LANES_VARY, each lane has its own divisor.
//
// variants: WINDOW=SLIDING|HALVING OP=MAX|SUM TYPE=F32|F16|Q8
// variants: WINDOW=ANY OP=MAX|SUM TYPE=F32|F16|Q16|Q8
// variants: WINDOW=ANY OP=SQUARES TYPE=Q8
// variants: WINDOW=ANY OP=SUM TYPE=F32 LANES_VARY=1
// variants: WINDOW=ANY OP=MAX|SUM TYPE=F32|F16|Q8 UNALIGNED=1

#include "pool_pass.glsl"
#include "pool_vectors.glsl"
#include "pool_stores.glsl"

// Each register holds two signed 16-bit sums, each of up to 128 values.
#define PAIRED_SUMS (OP == SUM && TYPE == Q8)

#if OP == MAX || PAIRED_SUMS
#define Accumulator uvec4
#else
#define Accumulator vec4
#endif

const int kVectorBytes = OP == MAX || TYPE == F32 ? 16 : OP == SUM ? 8 : 4;

#ifdef UNALIGNED
layout(std430, binding = 1) readonly buffer Source { uvec4 src_vectors[]; };

// A row's last vector may extend past the bound range. Those elements never reach a result.
uvec4 load_vector(int address) {
  int last = min(address + kVectorBytes - 1, base_bytes[1] + src_last_byte);
  return funnel_shift(src_vectors[address >> 4], src_vectors[last >> 4], address & (16 - kBytes));
}
#elif OP == MAX || TYPE == F32
layout(std430, binding = 1) readonly buffer Source { uvec4 src_vectors[]; };
uvec4 load_vector(int address) { return src_vectors[address >> 4]; }
#elif OP == SUM
layout(std430, binding = 1) readonly buffer Source { uvec2 src_vectors[]; };
uvec4 load_vector(int address) { return src_vectors[address >> 3].xyxy; }
#else
layout(std430, binding = 1) readonly buffer Source { uint src_vectors[]; };
uvec4 load_vector(int address) { return uvec4(src_vectors[address >> 2]); }
#endif

#define SHARES_ROWS 1
#include "pool_strip.glsl"

int taps_in_row;
int first_lane;
// The divisor without the factors of Y and the lanes.
float row_divisor;

// `lane` is relative to the invocation's first lane.
void store_lanes(int address, int lane, uvec4 words, int bytes) {
#ifdef UNALIGNED
  int capacity = row_bytes - (first_lane + lane) * DST_BYTES;
  if (capacity > 0) store_in_row(address, words, bytes, capacity);
#else
  store_vector(address, words, bytes);
#endif
}

#if OP == MAX

Accumulator combine(Accumulator a, Accumulator b) { return max_keys(a, b); }
Accumulator to_accumulator(uvec4 words) { return to_keys(words); }
void store_output(Accumulator acc, int y, int address) { store_lanes(address, 0, finish_keys(acc), 16); }

#else

Accumulator combine(Accumulator a, Accumulator b) { return a + b; }

uvec4 finish_words(vec4 sums, int y, int type) {
  vec4 divisors = vec4(row_divisor * float(DIVISOR_FACTOR(Y, y)));
#ifdef LANES_VARY
  for (int i = 0; i < 4; ++i) divisors[i] *= float(DIVISOR_FACTOR(LANE, first_lane + i));
#endif
  return pack(finish_sums(sums, divisors, type), type);
}

#if PAIRED_SUMS

Accumulator to_accumulator(uvec4 words) { return ((words.xxyy ^ sign_flip) >> ivec4(0, 8, 0, 8)) & 0x00ff00ffu; }

// A negative low sum has borrowed from the high one.
vec4 unpack_sums(uvec2 pairs) {
  return vec4(ivec4((pairs.xyxy + uvec4(0, 0, 0x8000, 0x8000)) << ivec4(16, 16, 0, 0)) >> 16);
}

void store_output(Accumulator acc, int y, int address) {
  if (DST_TYPE == F32) {
    store_lanes(address, 0, floatBitsToUint(unpack_sums(acc.xy)), 16);
    store_lanes(address + 16, 4, floatBitsToUint(unpack_sums(acc.zw)), 16);
  } else {
    // The bound is 2. Deriving it from a uniform keeps the loop rolled, which avoids spills on Midgard.
    for (int word = 0; word < (WINDOW == ANY ? dst_bits >> 2 : 2); ++word) {
      acc = uvec4(acc.zw, acc.w, finish_words(unpack_sums(acc.xy), y, Q8).x);
    }
    store_lanes(address, 0, acc.zwzw, 8);
  }
}

#else

Accumulator to_accumulator(uvec4 words) { return to_terms(words); }

void store_output(Accumulator acc, int y, int address) {
  store_lanes(address, 0, finish_words(acc, y, DST_TYPE), 4 * DST_BYTES);
}

#endif
#endif

Accumulator subtract_zero_points(Accumulator acc) {
  return PAIRED_SUMS ? acc - Accumulator(taps_in_row * src_zero_point * 0x10001) : acc;
}

Accumulator add_row(Accumulator acc, int address) {
  for (int remaining = taps_in_row; remaining > 0; --remaining) {
    acc = combine(acc, to_accumulator(load_vector(address)));
    address += axes[X].src_stride_bytes * axes[X].taps.dilation;
  }
  return subtract_zero_points(acc);
}

Accumulator pool_row(int address) {
  Accumulator acc = to_accumulator(load_vector(address));
  if (taps_in_row > 1) acc = combine(acc, to_accumulator(load_vector(address + axes[X].src_stride_bytes)));
  if (taps_in_row > 2) acc = combine(acc, to_accumulator(load_vector(address + 2 * axes[X].src_stride_bytes)));
  return subtract_zero_points(acc);
}

void main() {
  if (INVOCATION_ID.x >= invocations) return;
  OutputPosition position = locate_output(INVOCATION_ID.x, ivec2(kVectorBytes / kBytes, 1), true);
  Taps x = get_taps(axes[X].taps, position.xyz.x);
  first_lane = position.lane + axes[LANE].first;
  taps_in_row = max(x.count, 0);
#if OP != MAX
  row_divisor = float(divisor * DIVISOR_FACTOR(X, position.xyz.x) * DIVISOR_FACTOR(Z, position.xyz.z));
#endif
  int src = position.src + x.first * axes[X].src_stride_bytes + position.xyz.z * axes[Z].src_stride_bytes;
  pool_strip(src, position.dst, position.xyz.y);
}

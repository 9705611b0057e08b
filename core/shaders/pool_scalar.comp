// Pools one element at a time, so it supports any type, strides and windows, as well as indices and 64-bit sums. HUGE
// is for windows whose taps cannot be located exactly in floats.
//
// variants: OP=MAX|SUM|WIDE_SUM HUGE=0|1

#include "pool_pass.glsl"

layout(std430, binding = 1) readonly buffer Source { uint src_words[]; };
layout(std430, binding = 2) writeonly buffer AuxDestination { uint aux_dst_words[]; };
layout(std430, binding = 3) readonly buffer AuxSource { uint aux_src_words[]; };

#include "pool_elements.glsl"

// The auxiliary source has the same strides as the source.
uint load_aux(int address) { return aux_src_words[(address - base_bytes[1] + base_bytes[3]) >> 2]; }

// Divides a 64-bit value, low word first. It requires value.y < denominator < 2^31.
uint divide_wide(uvec2 value, uint denominator) {
  if (value.y == 0u) return value.x / denominator;
  for (int i = 0; i < 32; ++i) {
    value = uvec2(value.x << 1, (value.y << 1) | (value.x >> 31));
    if (value.y >= denominator) value += uvec2(1u, -denominator);
  }
  return value.x;
}

uvec2 add_wide(uvec2 a, uvec2 b) {
  uint carry;
  uint low = uaddCarry(a.x, b.x, carry);
  return uvec2(low, a.y + b.y + carry);
}

int get_edge_tap(uvec2 edge, int denominator) {
  edge = add_wide(edge, uvec2(denominator - 1, 0));
  return int(edge.y) < 0 ? 0 : int(divide_wide(edge, uint(denominator)));
}

Taps get_exact_taps(Windows windows, int output_index) {
  if (HUGE == 0) return get_taps(windows, output_index);
  int index = output_index / windows.chunk_count;
  ivec2 product;
  imulExtended(index, windows.edge_slope, product.y, product.x);
  uvec2 edge = add_wide(uvec2(product), uvec2(windows.edge_origin, windows.edge_origin >> 31));
  ivec2 bounds = ivec2(get_edge_tap(edge, windows.denominator),
                       get_edge_tap(add_wide(edge, uvec2(windows.edge_width, 0)), windows.denominator));
  return clip_taps(windows, index, output_index - index * windows.chunk_count, bounds);
}

int count_exact_taps(Windows windows, int index) {
  return HUGE == 0 ? count_taps(windows, index) : get_exact_taps(windows, index).count;
}

int get_divisor(ivec3 xyz) {
  int result = divisor;
  WHEN(divisor_varies) {
    result *= count_exact_taps(axes[X].divisor_windows, xyz.x) * count_exact_taps(axes[Y].divisor_windows, xyz.y) *
              count_exact_taps(axes[Z].divisor_windows, xyz.z);
  }
  return result;
}

int subtract_zero_point(uint bits) { return int(bits ^ (sign_flip & get_element_mask(src_bits))) - src_zero_point; }

#if OP == MAX

// The components are the element, its rank and its index. The lower index wins a tie.
#define Accumulator uvec3
const uint kNanRank = 0xffffffffu;

int get_value_bits() { return src_type == F32 ? 32 : src_type == Q8 ? 8 : 16; }

uint get_rank(uint element) {
  if (src_type >= Q16) return element ^ (sign_flip & get_element_mask(get_value_bits()));
  uint magnitude = element & get_element_mask(get_value_bits() - 1);
  if (magnitude > (src_type == F32 ? 0x7f800000u : 0x7c00u)) return kNanRank;
  return 0x80000000u + (magnitude == element ? magnitude : -magnitude);
}

Accumulator make_identity() { return Accumulator(identity & get_element_mask(get_value_bits()), 0u, 0xffffffffu); }

Accumulator load_term(int address, int index) {
  uint element = load_element(address);
  // Without indices the bits break ties, so that +0 beats -0 as in the other shaders.
  uint order = aux_dst ? uint(index) : element;
  if (aux_src) order = load_aux(address);
  return Accumulator(element, get_rank(element), order);
}

Accumulator combine(Accumulator a, Accumulator b) { return b.y > a.y || (b.y == a.y && b.z < a.z) ? b : a; }

uint finish(Accumulator acc, OutputPosition position) {
  if (aux_dst) aux_dst_words[position.aux >> 2] = acc.z;
  uvec2 bounds = uvec2(clamp_min_word, clamp_max_word) & get_element_mask(get_value_bits());
  if (has_clamp == 0 || acc.y == kNanRank) return acc.x;
  return acc.y < get_rank(bounds.x) ? bounds.x : acc.y > get_rank(bounds.y) ? bounds.y : acc.x;
}

#elif OP == SUM

#define Accumulator float

Accumulator make_identity() { return 0.0; }

Accumulator load_term(int address, int index) {
  uint element = load_element(address);
  float value = src_type == F32   ? uintBitsToFloat(element)
                : src_type == F16 ? unpackHalf2x16(element).x
                                     : float(subtract_zero_point(element));
  return squares_input ? value * value : value;
}

Accumulator combine(Accumulator a, Accumulator b) { return a + b; }

uint finish(Accumulator acc, OutputPosition position) {
  return finish_sums(vec4(acc), vec4(get_divisor(position.xyz)), dst_type).x;
}

#else

// The sum is signed, with the low word first.
#define Accumulator uvec2

Accumulator make_identity() { return Accumulator(0u); }

Accumulator load_term(int address, int index) {
  uint element = load_element(address);
  if (aux_src) return Accumulator(element, load_aux(address));
  int value = src_type == F32 ? int(uintBitsToFloat(element)) : subtract_zero_point(element);
  return squares_input ? Accumulator(value * value, 0) : Accumulator(value, value >> 31);
}

Accumulator combine(Accumulator a, Accumulator b) { return add_wide(a, b); }

uint finish(Accumulator acc, OutputPosition position) {
  if (aux_dst) {
    aux_dst_words[position.aux >> 2] = acc.y;
    return acc.x;
  }
  uint window_divisor = uint(get_divisor(position.xyz));
  bool is_negative = int(acc.y) < 0;
  uvec2 magnitude = is_negative ? add_wide(~acc, uvec2(1u, 0u)) : acc;
  float sum = float(magnitude.y) * 4294967296.0 + float(magnitude.x);
  if (takes_root == 0 && rescale == 1.0 && magnitude.y < window_divisor) {
    // This division is exact, with ties rounded upward. A quotient that a float would round saturates anyway.
    uvec2 dividend = add_wide(magnitude, uvec2((window_divisor - uint(is_negative)) >> 1, 0u));
    sum = dividend.y < window_divisor ? float(divide_wide(dividend, window_divisor)) : 4294967296.0;
    window_divisor = 1u;
  }
  return finish_sums(vec4(is_negative ? -sum : sum), vec4(window_divisor), dst_type).x;
}

#endif

uint compute_element(OutputPosition position) {
  Taps x = get_exact_taps(axes[X].taps, position.xyz.x);
  Taps y = get_exact_taps(axes[Y].taps, position.xyz.y);
  Taps z = get_exact_taps(axes[Z].taps, position.xyz.z);
  Accumulator acc = make_identity();
  for (; z.count > 0; --z.count, z.first += axes[Z].taps.dilation) {
    for (Taps row = y; row.count > 0; --row.count, row.first += axes[Y].taps.dilation) {
      int address = position.src + z.first * axes[Z].src_stride_bytes + row.first * axes[Y].src_stride_bytes;
      int index = (z.first * axes[Y].taps.input_size + row.first) * axes[X].taps.input_size;
      for (Taps column = x; column.count > 0; --column.count, column.first += axes[X].taps.dilation) {
        acc = combine(acc, load_term(address + column.first * axes[X].src_stride_bytes, index + column.first));
      }
    }
  }
  return finish(acc, position);
}

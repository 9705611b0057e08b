// Arithmetic on words of packed elements of one TYPE.

#if TYPE == F32
const int kBytes = 4;
const uint kTopBits = 0x80000000u;
const int kInfinity = 0x7f800000;
#elif TYPE == Q8
const int kBytes = 1;
const uint kTopBits = 0x80808080u;
#else
const int kBytes = 2;
const uint kTopBits = 0x80008000u;
// This is F16 infinity in the top half of a word, with any bits in the bottom half.
const int kInfinity = 0x7c00ffff;
#endif
const int kBits = kBytes * 8;

// Returns the first four elements, each in the low bits of its own word.
uvec4 unpack(uvec4 words) {
#if TYPE == F32
  return words;
#elif TYPE == Q8
  return (words.xxxx >> ivec4(0, 8, 16, 24)) & 0xffu;
#else
  return (words.xxyy >> ivec4(0, 16, 0, 16)) & 0xffffu;
#endif
}

#if OP == MAX

// Max compares keys, which are integers in the same order as the elements. Quantized keys are unsigned. Float keys are
// signed, and negative floats count downward so that their NaNs wrap around to the top, beside the other NaNs.

const uint kIdentity = TYPE <= F16 ? kTopBits : 0u;

// Sets the lower bits of each element whose top bit is set, and clears all other bits.
uint spread_top_bit(uint word) { return (word & kTopBits) - ((word & kTopBits) >> (kBits - 1)); }

#if TYPE <= F16
// These functions operate on one float in the top bits of each word.
uvec4 to_top_keys(uvec4 words) { return mix(words, uint(kInfinity) - words, lessThan(ivec4(words), ivec4(0))); }
uvec4 max_top_keys(uvec4 a, uvec4 b) { return uvec4(max(ivec4(a), ivec4(b))); }

uvec4 clamp_top_keys(uvec4 keys, uint low, uint high) {
  ivec4 bounds = ivec4(to_top_keys(uvec4(low, high, 0u, 0u)));
  uvec4 bounded = uvec4(min(max(ivec4(keys), bounds.x), bounds.y));
  return mix(bounded, keys, greaterThan(ivec4(keys), ivec4(kInfinity)));
}
#endif

// This function is its own inverse.
uint to_keys(uint word) {
#if TYPE == F32
  return to_top_keys(uvec4(word)).x;
#elif TYPE == F16
  return (word ^ spread_top_bit(word)) - (spread_top_bit(word) & 0x03ff03ffu);
#else
  return word ^ sign_flip;
#endif
}

uint max_keys(uint a, uint b) {
#if TYPE == F32
  return uint(max(int(a), int(b)));
#elif TYPE == F16
  return (uint(max(int(a), int(b))) & 0xffff0000u) | (uint(max(int(a << 16), int(b << 16))) >> 16);
#elif TYPE == Q16
  return (max(a, b) & 0xffff0000u) | max(a & 0xffffu, b & 0xffffu);
#else
  // Half of a + ~b has its top bit set where a > b.
  uint greater = (a & ~b) + ((~(a ^ b) >> 1) & ~kTopBits);
  return b ^ ((a ^ b) & (spread_top_bit(greater) | (greater & kTopBits)));
#endif
}

// Mesa keeps this word-by-word order, which needs fewer registers than vector operations.
uvec4 to_keys(uvec4 words) { return uvec4(to_keys(words.x), to_keys(words.y), to_keys(words.z), to_keys(words.w)); }
uvec4 max_keys(uvec4 a, uvec4 b) {
  return uvec4(max_keys(a.x, b.x), max_keys(a.y, b.y), max_keys(a.z, b.z), max_keys(a.w, b.w));
}

uvec4 finish_keys(uvec4 keys) {
  WHEN(has_clamp) {
#if TYPE == F32
    keys = clamp_top_keys(keys, clamp_min_word, clamp_max_word);
#elif TYPE == F16
    keys = (clamp_top_keys(keys, clamp_min_word, clamp_max_word) & 0xffff0000u) |
           (clamp_top_keys(keys << 16, clamp_min_word, clamp_max_word) >> 16);
#else
    keys = ~max_keys(~max_keys(keys, to_keys(uvec4(clamp_min_word))), ~to_keys(uvec4(clamp_max_word)));
#endif
  }
  return to_keys(keys);
}

#else

const uint kIdentity = 0u;

// Returns the terms that the first four elements add to their sums.
vec4 to_terms(uvec4 words) {
#if TYPE == F32
  vec4 values = uintBitsToFloat(words);
#elif TYPE == F16
  vec4 values = vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
#else
  vec4 values = vec4(ivec4(unpack(words ^ sign_flip)) - src_zero_point);
#endif
  return values * (WINDOW == ANY && squares_input ? values : vec4(1.0));
}

#endif

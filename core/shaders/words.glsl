// Byte-granular stores to binding 0, which GLSL can address only in 32-bit words.

layout(std430, binding = 0) buffer Words { uint output_words[]; };

// Returns a 16-byte mask that is set from byte `first` on.
uvec4 get_byte_mask(int first) {
  ivec4 cleared_bytes = clamp(first - ivec4(0, 4, 8, 12), 0, 4);
  // There are two shifts because a shift by 32 is undefined.
  return (uvec4(0xffffffffu) << (cleared_bytes * 4)) << (cleared_bytes * 4);
}

// Returns 16 bytes of the concatenation of `low` and `high`, starting at byte `first`.
uvec4 funnel_shift(uvec4 low, uvec4 high, int first) {
  if ((first & 8) != 0) {
    low = uvec4(low.zw, high.xy);
    high.xy = high.zw;
  }
  if ((first & 4) != 0) {
    low = uvec4(low.yzw, high.x);
    high.x = high.y;
  }
  int bits = (first & 3) * 8;
  return (low >> bits) | ((uvec4(low.yzw, high.x) << 1) << (31 - bits));
}

void store_word(int word, uint value, uint mask) {
  if (mask == 0xffffffffu) {
    output_words[word] = value;
  } else if (mask != 0u) {
    // Another invocation may be writing the word's other bytes concurrently.
    atomicAnd(output_words[word], ~mask);
    atomicOr(output_words[word], value & mask);
  }
}

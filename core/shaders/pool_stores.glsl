// Stores vectors of output elements.

// These blocks alias the one that words.glsl writes.
layout(std430, binding = 0) writeonly buffer OutputVectors { uvec4 output_vectors[]; };
layout(std430, binding = 0) writeonly buffer OutputPairs { uvec2 output_pairs[]; };

#if WINDOW == ANY
#define DST_TYPE dst_type
#define DST_BYTES (dst_bits >> 3)
#else
#define DST_TYPE TYPE
#define DST_BYTES kBytes
#endif

// Packs four elements, from the low bits of each word.
uvec4 pack(uvec4 elements, int type) {
  if (type == F32) return elements;
  uvec2 pairs = elements.xz | (elements.yw << (type == Q8 ? 8 : 16));
  return uvec4(type == Q8 ? pairs.x | (pairs.y << 16) : pairs.x, pairs.y, 0u, 0u);
}

void store_vector(int address, uvec4 words, int bytes) {
  if (bytes == 16) {
    output_vectors[address >> 4] = words;
  } else if (bytes == 8) {
    output_pairs[address >> 3] = words.xy;
  } else {
    output_words[address >> 2] = words.x;
  }
}

// Stores to a row that is only word-aligned, and has `capacity` bytes remaining.
void store_in_row(int address, uvec4 words, int bytes, int capacity) {
  if (bytes == 4 || (capacity >= bytes && (address & (bytes - 1)) == 0)) {
    store_vector(address, words, bytes);
    return;
  }
  output_words[address >> 2] = words.x;
  if (capacity > 4) output_words[(address >> 2) + 1] = words.y;
  if (capacity > 8 && bytes > 8) output_words[(address >> 2) + 2] = words.z;
  if (capacity > 12 && bytes > 8) output_words[(address >> 2) + 3] = words.w;
}

// Baseline convolution, as LiteRT's GL delegate does it: one invocation for four channels of one output, and every size a
// constant. The weights follow the input in one buffer, and it skips the padding and has no bias or activation.
// convolution.cpp supplies the version and the uppercase macros.

precision highp int;
precision highp float;

layout(local_size_x = 64) in;

#if ELEMENT_BYTES == 4
#define Stored vec4
vec4 decode(Stored stored) { return stored; }
Stored encode(vec4 values) { return values; }
#else
#define Stored uvec2
vec4 decode(Stored stored) { return vec4(unpackHalf2x16(stored.x), unpackHalf2x16(stored.y)); }
Stored encode(vec4 values) { return uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw)); }
#endif

layout(std430, binding = 0) writeonly buffer Target { Stored target[]; };
layout(std430, binding = 1) readonly buffer Source { Stored source[]; };
layout(std430, binding = 1) readonly buffer Vectors { uvec4 vectors[]; };

// Four outputs by four inputs, in as few loads as they fit.
mat4 weight_block(int at) {
#if ELEMENT_BYTES == 4
  return mat4(source[at], source[at + 1], source[at + 2], source[at + 3]);
#else
  uvec4 low = vectors[at >> 1];
  uvec4 high = vectors[(at >> 1) + 1];
  return mat4(decode(low.xy), decode(low.zw), decode(high.xy), decode(high.zw));
#endif
}

void main() {
  int index = int(gl_GlobalInvocationID.x);
  if (index >= OUTPUT * OUTPUT * OUTPUT_SLICES) return;
  int four = index % OUTPUT_SLICES;
  ivec2 first = ivec2(index / OUTPUT_SLICES % OUTPUT, index / OUTPUT_SLICES / OUTPUT) * STRIDE - WINDOW / 2;
  vec4 sums = vec4(0.0);
  for (int row = 0; row < WINDOW.y; ++row) {
    for (int column = 0; column < WINDOW.x; ++column) {
      ivec2 pixel = first + ivec2(column, row);
      if (WINDOW != ivec2(1) && any(greaterThanEqual(uvec2(pixel), uvec2(INPUT)))) continue;
      int at = (pixel.y * INPUT + pixel.x) * INPUT_SLICES;
      int tap = row * WINDOW.x + column;
#if DEPTHWISE
      sums += decode(source[at + four]) * decode(source[WEIGHTS + tap * OUTPUT_SLICES + four]);
#else
      for (int i = 0; i < INPUT_SLICES; ++i) {
        sums += weight_block(WEIGHTS + ((tap * INPUT_SLICES + i) * OUTPUT_SLICES + four) * 4) * decode(source[at + i]);
      }
#endif
    }
  }
  target[index] = encode(sums);
}

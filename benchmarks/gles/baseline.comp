// Pooling as LiteRT's GL delegate lays it out: planes of four channels, one invocation for four channels of one
// output, and every size a constant. baseline.cpp supplies the version and the uppercase macros.

precision highp int;
precision highp float;

layout(local_size_x = GROUP_X, local_size_y = GROUP_Y, local_size_z = GROUP_Z) in;

#if ELEMENT_BYTES == 4
#define Stored vec4
vec4 decode(Stored stored) { return stored; }
Stored encode(vec4 values) { return values; }
#elif ELEMENT_BYTES == 2
#define Stored uvec2
vec4 decode(Stored stored) { return vec4(unpackHalf2x16(stored.x), unpackHalf2x16(stored.y)); }
Stored encode(vec4 values) { return uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw)); }
#else
#define Stored uint
vec4 decode(Stored stored) { return unpackUnorm4x8(stored); }
Stored encode(vec4 values) { return packUnorm4x8(values); }
#endif

layout(std430, binding = 0) writeonly buffer Target { Stored target[]; };
layout(std430, binding = 1) readonly buffer Source { Stored source[]; };

void main() {
  ivec3 at = ivec3(gl_GlobalInvocationID);
  if (any(greaterThanEqual(at, ivec3(OUTPUT, PLANES)))) return;
  vec4 total = vec4(IS_MAX ? -3.4e38 : 0.0);
  float count = 0.0;
  for (int row = 0; row < WINDOW.y; ++row) {
    for (int column = 0; column < WINDOW.x; ++column) {
      ivec2 pixel = at.xy * STRIDE - PAD + ivec2(column, row);
      if (PAD != ivec2(0) && any(greaterThanEqual(uvec2(pixel), uvec2(INPUT)))) continue;
      vec4 values = decode(source[(at.z * INPUT.y + pixel.y) * INPUT.x + pixel.x]);
      total = IS_MAX ? max(total, values) : total + values;
      count += 1.0;
    }
  }
  target[(at.z * OUTPUT.y + at.y) * OUTPUT.x + at.x] = encode(IS_MAX ? total : total / count);
}

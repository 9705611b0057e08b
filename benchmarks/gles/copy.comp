// The floor: reads the input once and writes the output once, in adjacent vectors. baseline.cpp supplies the version
// and the uppercase macros.

precision highp int;

layout(local_size_x = 64) in;

layout(std430, binding = 0) writeonly buffer Target { uvec4 target[]; };
layout(std430, binding = 1) readonly buffer Source { uvec4 source[]; };

void main() {
  int index = int(gl_GlobalInvocationID.x);
  if (index >= INVOCATIONS) return;
  uvec4 bits = uvec4(0u);
  for (int vector_index = index; vector_index < INPUT_VEC4S; vector_index += INVOCATIONS) bits ^= source[vector_index];
  // The second test keeps the loads of an invocation that has no output.
  if (index < OUTPUT_VEC4S || bits == uvec4(1u, 2u, 3u, 4u)) target[index % OUTPUT_VEC4S] = bits;
}

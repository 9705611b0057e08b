// Every shader starts with "#version 310 es", its variant's defines, and this. core/gles_kernel.h is the C++ side.

#ifdef EXTERNAL_TEXTURE
#if EXTERNAL_TEXTURE
#extension GL_OES_EGL_image_external_essl3 : require
#endif
#endif

precision highp int;
precision highp float;

#define GROUP_SIZE 64

// The scheduler sets these.
layout(location = 0) uniform ivec4 dispatch_block[2];
// For each storage binding, the bytes from the start of the block to the start of the kernel's range.
#define base_bytes dispatch_block[0]
// The index of the first workgroup, if the scheduler has split the dispatch.
#define first_group dispatch_block[1]

// A shader declares its own uniforms as PARAMETERS { int count; float scale; }; see shader_list.py.

// Use these, never gl_WorkGroupID, gl_GlobalInvocationID or gl_NumWorkGroups: a dispatch may be split.
#define GROUP_ID (ivec3(gl_WorkGroupID) + first_group.xyz)
#define INVOCATION_ID (ivec3(gl_GlobalInvocationID) + first_group.xyz * ivec3(gl_WorkGroupSize))

// Returns the remainder of `value` >= 0, and leaves the quotient in it. `reciprocal` is gles_reciprocal(divisor).
// Mali has no integer division, and the compiler's emulation is several times as long as this.
int divide(inout int value, int divisor, int reciprocal) {
  uint estimate;
  uint unused;
  umulExtended(uint(value), uint(reciprocal), estimate, unused);
  int remainder = value - int(estimate) * divisor;
  bool is_one_too_low = remainder >= divisor;
  value = int(estimate) + int(is_one_too_low);
  return is_one_too_low ? remainder - divisor : remainder;
}

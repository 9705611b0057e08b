// Converts indices within a plane to indices within the whole tensor.
//
// variants: COLUMN_MAJOR=0|1

#define IN_BYTES 4
#define OUT_BYTES 4
#include "dense_access.glsl"

PARAMETERS {
  int first;
  int count;
  // The number of indices in each plane.
  int per_plane;
  int per_plane_reciprocal;
  // The spatial sizes of the pooled tensor.
  int depth;
  int height;
  int height_reciprocal;
  int width;
  int width_reciprocal;
};

uint convert_index(uint offset, int position) {
  divide(position, per_plane, per_plane_reciprocal);
  int plane_index = int(offset);
#if COLUMN_MAJOR
  int x = divide(plane_index, width, width_reciprocal);
  int y = divide(plane_index, height, height_reciprocal);
  plane_index += (x * height + y) * depth;
#endif
  return uint(position * depth * height * width + plane_index);
}

void main() {
  int index = INVOCATION_ID.x;
  if (index * 4 >= count) return;
  uvec4 indices = load_vec4(index);
  int position = first + index * 4;
  indices = uvec4(convert_index(indices.x, position), convert_index(indices.y, position + 1), convert_index(indices.z, position + 2), convert_index(indices.w, position + 3));
  store_vec4(index, indices, count - index * 4);
}

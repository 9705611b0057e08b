// Fills a strided region with one element.

#include "runs.glsl"

void main() {
  Segment segment;
  if (find_segment(segment)) store_segment(segment, uvec2(pattern_low, pattern_high).xyxy);
}

// Writes a rectangle of a tensor to an image, one texel for each invocation.
//
// variants: FORMAT=rgba8|rgba16f|rgba32f

// Mali stores textures in tiles that are 16 texels wide.
layout(local_size_x = 16, local_size_y = 4) in;

layout(std430, binding = 0) readonly buffer Input { uint words[]; };
layout(binding = 0, FORMAT) writeonly uniform highp image2D image;

PARAMETERS {
  int width;
  int height;
  // The texel of the rectangle's first pixel, and the direction of its rows.
  int first_x;
  int first_y;
  int y_direction;
  int x_bytes;
  int y_bytes;
  int channel_bytes;
  int channels;
  int element;
  int bits;
  int zero_point;
  float scale;
  float bias;
};

const int kFloat = 0;
const int kHalf = 1;
const int kSigned = 2;

vec4 load(ivec4 address) {
  ivec4 word = address >> 2;
  uvec4 raw = uvec4(words[word.x], words[word.y], words[word.z], words[word.w]);
  if (element == kFloat) return uintBitsToFloat(raw);
  // With the element in the top bits, a right shift zero-extends or sign-extends it.
  uvec4 top = raw << (32 - bits - (address & 3) * 8);
  if (element == kHalf) {
    return vec4(unpackHalf2x16(top.x).y, unpackHalf2x16(top.y).y, unpackHalf2x16(top.z).y, unpackHalf2x16(top.w).y);
  }
  return vec4((element == kSigned ? ivec4(top) >> (32 - bits) : ivec4(top >> (32 - bits))) - zero_point);
}

void main() {
  ivec2 position = INVOCATION_ID.xy;
  if (position.x >= width || position.y >= height) return;
  // A missing channel repeats the last, which makes one channel grey.
  ivec4 channel = min(ivec4(0, 1, 2, 3), channels - 1);
  vec4 texel = load(base_bytes[0] + position.x * x_bytes + position.y * y_bytes + channel * channel_bytes) * scale + bias;
  if (channels == 2) texel.b = 0.0;
  if (channels < 4) texel.a = 1.0;
  imageStore(image, ivec2(first_x + position.x, first_y + position.y * y_direction), texel);
}

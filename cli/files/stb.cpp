// stb's implementation, with only the formats that the command offers.
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STB_IMAGE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#define STB_IMAGE_WRITE_IMPLEMENTATION

#ifndef __clang_analyzer__
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#endif

#pragma once

// Reads what stb_image ignores in PNG and JPEG files: their integrity, their declared size and their orientation.

#include "cli/files/array.h"

namespace tarn::cli {

bool is_png(ByteView file);
bool is_jpeg(ByteView file);

// The properties that a file declares, which are known before decoding.
struct ImageHeader {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t channels = 1;
  std::int64_t sample_bytes = 1;
  // This may be empty.
  ByteView exif{};
};

// Throws if the file is truncated or fails a checksum.
ImageHeader check_container(ByteView file);

// Returns 1, which is upright, to 8. A block without the tag counts as upright, as it does in viewers.
int get_exif_orientation(ByteView exif);

// `bytes` is a chunk's type and data.
std::uint32_t compute_png_checksum(ByteView bytes);

}  // namespace tarn::cli

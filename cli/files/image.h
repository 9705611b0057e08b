#pragma once

// An image is a uint8 or uint16 array of {height, width, channels}: gray, gray and alpha, RGB or RGBA.

#include "cli/files/array.h"

namespace tarn::cli {

void check_image_file_size(std::size_t bytes);

// Reads a PNG or JPEG file, and applies its EXIF orientation.
Array decode_image(ByteView file);

// Each throws if its format cannot hold the image.
Bytes encode_png(const Array& image);
Bytes encode_jpeg(const Array& image);

}  // namespace tarn::cli

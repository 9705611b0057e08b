#pragma once

#include "cli/files/array.h"

namespace tarn::cli {

bool is_npy(ByteView file);

// Reads versions 1 to 3, in either axis order and either byte order. float64 becomes float32.
Array decode_npy(ByteView file);

Bytes encode_npy(const Array& array);

}  // namespace tarn::cli

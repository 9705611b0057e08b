#pragma once

// Chooses among the file formats: by content when reading, and by extension when writing.

#include <optional>
#include <string>
#include <string_view>

#include "cli/files/array.h"

namespace tarn::cli {

enum class FileFormat { Npy, Png, Jpeg };

// `extension` is in lower case. The comparison ignores the case of `path`.
bool has_extension(std::string path, std::string_view extension);

std::optional<FileFormat> get_format_by_extension(const std::string& path);

struct LoadedArray {
  Array array;
  // An image's shape is {height, width, channels}.
  bool is_image = false;
};

LoadedArray load_array(const std::string& path);

Bytes encode_array(const Array& array, FileFormat format);

}  // namespace tarn::cli

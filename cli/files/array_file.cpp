#include "cli/files/array_file.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "cli/files/file_io.h"
#include "cli/files/image.h"
#include "cli/files/image_container.h"
#include "cli/files/npy.h"

namespace tarn::cli {
namespace {

struct ForeignFormat {
  std::size_t offset;
  std::string_view signature;
  std::string_view name;
};

// Users are likely to pass these by mistake.
constexpr std::array<ForeignFormat, 5> kForeignFormats{{{0, "PK\x03\x04", "a zip archive, such as .npz or .pt"},
                                                        {0, "version https://git-lfs", "a Git LFS pointer"},
                                                        {0, "GIF8", "a GIF image"},
                                                        {8, "WEBP", "a WebP image"},
                                                        {4, "ftyp", "an HEIC, AVIF or MP4 file"}}};

}  // namespace

bool has_extension(std::string path, std::string_view extension) {
  std::ranges::transform(path, path.begin(), [](unsigned char character) { return std::tolower(character); });
  return path.ends_with(extension);
}

std::optional<FileFormat> get_format_by_extension(const std::string& path) {
  if (has_extension(path, ".npy")) return FileFormat::Npy;
  if (has_extension(path, ".png")) return FileFormat::Png;
  if (has_extension(path, ".jpg") || has_extension(path, ".jpeg")) return FileFormat::Jpeg;
  return std::nullopt;
}

LoadedArray load_array(const std::string& path) {
  // The format is detected first, so that a huge file of another kind is not read.
  constexpr std::size_t kSignatureBytes = 64;
  const InputFile file(path);
  const Bytes prefix = file.read(std::min(file.size(), kSignatureBytes));
  if (is_npy(prefix)) return {.array = decode_npy(file.read(file.size()))};
  if (is_png(prefix) || is_jpeg(prefix)) {
    check_image_file_size(file.size());
    return {.array = decode_image(file.read(file.size())), .is_image = true};
  }
  if (prefix.empty()) throw_input_error("it is empty");
  for (const auto& [offset, signature, name] : kForeignFormats) {
    if (prefix.size() > offset && as_text(prefix).substr(offset).starts_with(signature)) {
      throw_input_error("it is {}, not a PNG, JPEG or .npy file", name);
    }
  }
  throw_input_error("it is not a PNG, JPEG or .npy file");
}

Bytes encode_array(const Array& array, FileFormat format) {
  if (format == FileFormat::Npy) return encode_npy(array);
  return format == FileFormat::Png ? encode_png(array) : encode_jpeg(array);
}

}  // namespace tarn::cli

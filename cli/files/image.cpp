#include "cli/files/image.h"

#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include <array>
#include <memory>
#include <new>

#include "cli/error.h"
#include "cli/files/image_container.h"

namespace tarn::cli {
namespace {

// stb counts in int. This bounds the file and its samples alike.
constexpr std::int64_t kMaxImageBytes = std::int64_t{1} << 30;
constexpr int kMaxJpegSide = 65535;
constexpr int kJpegQuality = 95;

struct Size {
  int height = 0;
  int width = 0;
  int channels = 0;
};

void check_image_size(std::int64_t height, std::int64_t width, std::int64_t pixel_bytes) {
  if (width > 0 && height > kMaxImageBytes / pixel_bytes / width) {
    throw_input_error("an image of {}x{} is past the limit of 1 GiB of samples", width, height);
  }
}

[[noreturn]] void throw_decode_error() {
  const char* reason = stbi_failure_reason();
  throw_input_error("the image is damaged, or of a kind that cannot be read: {}",
                    reason != nullptr ? reason : "bad data");
}

Array apply_orientation(Array image, int orientation) {
  if (orientation == 1) return image;
  // For orientations 1 to 8, whether the upright image's rows (bit 0) and columns (bit 1) are reversed.
  constexpr std::array<std::uint64_t, 8> kReversed{0, 2, 3, 1, 0, 2, 3, 1};
  const std::size_t rows = orientation > 4 ? 1 : 0;
  return transpose(image, {rows, 1 - rows, 2}, kReversed[orientation - 1]);
}

Size get_encodable_size(const Array& image) {
  if (image.element != Element::Uint8 && image.element != Element::Uint16) {
    throw_input_error("an image holds uint8 or uint16, but the result is {}; write .npy instead",
                      get_traits(image.element).name);
  }
  const std::int64_t channels = image.shape[2];
  if (channels > 4) {
    throw_input_error("an image has 1 to 4 channels, but the result has {}; check --layout, or write .npy", channels);
  }
  check_image_size(image.shape[0], image.shape[1],
                   channels * static_cast<std::int64_t>(get_traits(image.element).size));
  return {static_cast<int>(image.shape[0]), static_cast<int>(image.shape[1]), static_cast<int>(channels)};
}

void append_to_bytes(void* file, void* data, int size) {
  Bytes& bytes = *static_cast<Bytes*>(file);
  bytes.insert(bytes.end(), static_cast<std::byte*>(data), static_cast<std::byte*>(data) + size);
}

Bytes write_png(const Size& size, const Bytes& samples, int filter) {
  Bytes file;
  stbi_write_force_png_filter = filter;
  if (stbi_write_png_to_func(append_to_bytes, &file, size.width, size.height, size.channels, samples.data(), 0) == 0) {
    throw std::bad_alloc();
  }
  return file;
}

void put_big_endian(Bytes& file, std::size_t offset, std::uint32_t value) {
  for (std::size_t i = 0; i < 4; ++i) file[offset + i] = static_cast<std::byte>(value >> (24 - 8 * i));
}

// stb writes only 8-bit samples. The Up filter ignores where samples begin, so an 8-bit image of twice the width has
// the same data, and only the header needs correcting.
Bytes write_16_bit_png(const Size& size, Array image) {
  constexpr int kUpFilter = 2;
  constexpr std::size_t kHeaderChunk = 12;
  constexpr std::size_t kWidth = 16;
  constexpr std::size_t kBitDepth = 24;
  constexpr std::size_t kChecksum = 29;
  swap_byte_order(image);
  Bytes file = write_png({size.height, 2 * size.width, size.channels}, image.bytes, kUpFilter);
  put_big_endian(file, kWidth, size.width);
  file[kBitDepth] = std::byte{16};
  put_big_endian(file, kChecksum, compute_png_checksum(ByteView(file).subspan(kHeaderChunk, kChecksum - kHeaderChunk)));
  return file;
}

}  // namespace

void check_image_file_size(std::size_t bytes) {
  if (bytes > kMaxImageBytes) throw_input_error("it is past the limit of 1 GiB for an image");
}

Array decode_image(ByteView file) {
  check_image_file_size(file.size());
  const ImageHeader header = check_container(file);
  check_image_size(header.height, header.width, header.channels * header.sample_bytes);

  const auto* data = reinterpret_cast<const stbi_uc*>(file.data());
  const auto length = static_cast<int>(file.size());
  const bool is_16_bit = header.sample_bytes == 2;
  Size size;
  const std::unique_ptr<void, void (*)(void*)> samples(
      is_16_bit
          ? static_cast<void*>(stbi_load_16_from_memory(data, length, &size.width, &size.height, &size.channels, 0))
          : stbi_load_from_memory(data, length, &size.width, &size.height, &size.channels, 0),
      stbi_image_free);
  if (!samples) throw_decode_error();
  const auto* first = static_cast<const std::byte*>(samples.get());
  return apply_orientation(
      {.element = is_16_bit ? Element::Uint16 : Element::Uint8,
       .shape = {size.height, size.width, size.channels},
       .bytes = Bytes(first, first + header.sample_bytes * size.height * size.width * size.channels)},
      get_exif_orientation(header.exif));
}

Bytes encode_png(const Array& image) {
  constexpr int kBestFilter = -1;
  const Size size = get_encodable_size(image);
  return image.element == Element::Uint16 ? write_16_bit_png(size, image) : write_png(size, image.bytes, kBestFilter);
}

Bytes encode_jpeg(const Array& image) {
  const Size size = get_encodable_size(image);
  if (image.element == Element::Uint16) throw_input_error("JPEG cannot hold 16-bit samples; write .png instead");
  if (size.channels % 2 == 0) throw_input_error("JPEG cannot hold an alpha channel; write .png instead");
  if (size.height > kMaxJpegSide || size.width > kMaxJpegSide) {
    throw_input_error("JPEG cannot hold a side of over {}; write .png instead", kMaxJpegSide);
  }
  Bytes file;
  stbi_write_jpg_to_func(append_to_bytes, &file, size.width, size.height, size.channels, image.bytes.data(),
                         kJpegQuality);
  return file;
}

}  // namespace tarn::cli

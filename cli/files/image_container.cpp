#include "cli/files/image_container.h"

#include <array>
#include <utility>

#include "cli/error.h"

namespace tarn::cli {
namespace {

constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";

// Reads an unsigned number of up to four bytes, or 0 if it lies past the end.
std::uint32_t read_unsigned(ByteView bytes, std::uint64_t offset, std::size_t size, bool big_endian = true) {
  if (offset + size > bytes.size()) return 0;
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < size; ++i) {
    value = value << 8 | std::to_integer<std::uint32_t>(bytes[offset + (big_endian ? i : size - 1 - i)]);
  }
  return value;
}

ImageHeader parse_png_header(ByteView data) {
  // The index is the color type. A palette may have alpha.
  constexpr std::array<int, 8> kChannels{1, 1, 3, 4, 2, 1, 4, 1};
  return {.height = read_unsigned(data, 4, 4),
          .width = read_unsigned(data, 0, 4),
          .channels = kChannels[read_unsigned(data, 9, 1) % kChannels.size()],
          .sample_bytes = read_unsigned(data, 8, 1) == 16 ? 2 : 1};
}

// Each chunk is a length, a type, the data and a checksum.
ImageHeader check_png(ByteView file) {
  constexpr std::uint64_t kFraming = 12;
  ImageHeader header;
  for (ByteView rest = file.subspan(kPngSignature.size());;) {
    const std::uint32_t length = read_unsigned(rest, 0, 4);
    if (rest.size() < kFraming + length) throw_input_error("it is truncated: the PNG data ends early");
    const ByteView body = rest.subspan(4, 4 + length);
    if (compute_png_checksum(body) != read_unsigned(rest, 8 + length, 4))
      throw_input_error("it is damaged: a PNG checksum is wrong");
    if (as_text(body).starts_with("IEND")) return header;
    if (as_text(body).starts_with("IHDR") && header.width == 0) header = parse_png_header(body.subspan(4));
    if (as_text(body).starts_with("eXIf")) header.exif = body.subspan(4);
    rest = rest.subspan(kFraming + length);
  }
}

void read_jpeg_frame(std::uint32_t marker, ByteView data, std::size_t file_size, ImageHeader& header) {
  constexpr std::uint32_t kProgressive = 0xC2;
  if (marker > kProgressive || read_unsigned(data, 0, 1) != 8) {
    throw_input_error("it is a 12-bit, lossless or arithmetic-coded JPEG; save it as an ordinary one");
  }
  header.height = read_unsigned(data, 1, 2);
  header.width = read_unsigned(data, 3, 2);
  header.channels = read_unsigned(data, 5, 1) == 1 ? 1 : 3;
  // Each 8x8 block takes at least a bit. stb would substitute zeros for missing ones.
  if (std::cmp_greater(header.height * header.width / (8 * 8 * 8), file_size)) {
    throw_input_error("it is damaged: {} bytes cannot hold a {}x{} JPEG image", file_size, header.width, header.height);
  }
}

// Markers 0xC0 to 0xCF start a frame, except three that hold tables.
bool is_frame_marker(std::uint32_t marker) { return marker >> 4 == 0xC && (marker == 0xC0 || marker % 4 != 0); }

// Each table is a byte, 16 counts of codes and the codes. stb_image 2.27 overruns its arrays if there are too many.
void check_huffman_tables(ByteView tables) {
  while (!tables.empty()) {
    std::size_t codes = 0;
    for (std::size_t bits = 1; bits <= 16; ++bits) codes += read_unsigned(tables, bits, 1);
    if (codes > 256 || 17 + codes > tables.size()) throw_input_error("it is damaged: a JPEG code table is too long");
    tables = tables.subspan(17 + codes);
  }
}

// Each segment is 0xFF, a marker, a length that counts itself, and the data. Scans lie between segments.
ImageHeader check_jpeg(ByteView file) {
  constexpr std::uint32_t kHuffmanTables = 0xC4;
  constexpr std::uint32_t kFirstRestart = 0xD0;
  constexpr std::uint32_t kEnd = 0xD9;
  constexpr std::uint32_t kScan = 0xDA;
  constexpr std::uint32_t kApp1 = 0xE1;
  constexpr std::string_view kExifPrefix("Exif\0\0", 6);
  ImageHeader header;
  bool has_scan = false;
  for (std::size_t offset = 2; (offset = as_text(file).find('\xFF', offset)) != std::string_view::npos;) {
    const std::uint32_t marker = read_unsigned(file, ++offset, 1);
    // Phones may put a video after the end.
    if (marker == kEnd && has_scan) return header;
    if (marker == kEnd) break;
    // An escaped 0xFF, fill bytes and restart markers have no length.
    if (marker == 0 || marker == 0xFF || (marker >= kFirstRestart && marker < kEnd)) continue;
    const std::uint32_t length = read_unsigned(file, offset + 1, 2);
    if (length < 2 || offset + 1 + length > file.size()) break;
    const ByteView data = file.subspan(offset + 3, length - 2);
    offset += 1 + length;

    has_scan |= marker == kScan;
    if (marker == kHuffmanTables) check_huffman_tables(data);
    if (is_frame_marker(marker) && header.width == 0) read_jpeg_frame(marker, data, file.size(), header);
    if (marker == kApp1 && header.exif.empty() && as_text(data).starts_with(kExifPrefix)) {
      header.exif = data.subspan(kExifPrefix.size());
    }
  }
  throw_input_error("it is truncated: the JPEG data ends early");
}

}  // namespace

bool is_png(ByteView file) { return as_text(file).starts_with(kPngSignature); }

bool is_jpeg(ByteView file) { return as_text(file).starts_with("\xFF\xD8\xFF"); }

ImageHeader check_container(ByteView file) { return is_png(file) ? check_png(file) : check_jpeg(file); }

// The block is a TIFF file: its byte order, then the offset of a counted list of 12-byte entries.
int get_exif_orientation(ByteView exif) {
  constexpr std::uint32_t kOrientationTag = 0x0112;
  const bool big_endian = as_text(exif).starts_with("MM");
  const std::uint64_t directory = read_unsigned(exif, 4, 4, big_endian);
  const std::uint32_t entries = read_unsigned(exif, directory, 2, big_endian);
  for (std::uint64_t i = 0; i < entries; ++i) {
    const std::uint64_t entry = directory + 2 + 12 * i;
    if (read_unsigned(exif, entry, 2, big_endian) != kOrientationTag) continue;
    const std::uint32_t orientation = read_unsigned(exif, entry + 8, 2, big_endian);
    if (orientation >= 1 && orientation <= 8) return static_cast<int>(orientation);
  }
  return 1;
}

std::uint32_t compute_png_checksum(ByteView bytes) {
  static constexpr auto kTable = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t i = 0; i < table.size(); ++i) {
      table[i] = i;
      for (int bit = 0; bit < 8; ++bit) table[i] = table[i] >> 1 ^ (table[i] & 1) * 0xEDB88320;
    }
    return table;
  }();
  std::uint32_t crc = ~0U;
  for (const std::byte byte : bytes) crc = kTable[(crc ^ std::to_integer<std::uint32_t>(byte)) & 0xFF] ^ crc >> 8;
  return ~crc;
}

}  // namespace tarn::cli

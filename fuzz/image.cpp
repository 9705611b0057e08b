// Fuzzes Tarn's container and EXIF parsers. stb_image decodes the pixels, and is not covered.

#include <stdexcept>

#include "cli/files/image_container.h"
#include "fuzz/target.h"

void tarn::fuzz(std::span<const std::byte> file) {
  // Anything else is parsed as a raw EXIF block, which in a PNG file a checksum would shield from the fuzzer.
  const bool is_image = cli::is_png(file) || cli::is_jpeg(file);
  const int orientation = cli::get_exif_orientation(is_image ? cli::check_container(file).exif : file);
  if (orientation < 1 || orientation > 8) throw std::logic_error("the orientation is outside 1 to 8");
}

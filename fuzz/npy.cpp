#include "cli/files/npy.h"

#include <stdexcept>

#include "fuzz/target.h"

void tarn::fuzz(std::span<const std::byte> file) {
  const cli::Array array = cli::decode_npy(file);
  const cli::Array decoded = cli::decode_npy(cli::encode_npy(array));
  if (decoded.element != array.element || decoded.shape != array.shape || decoded.bytes != array.bytes) {
    throw std::logic_error("an array changed in a round trip through encode_npy and decode_npy");
  }
}

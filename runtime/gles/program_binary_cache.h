#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/gles/driver.h"

namespace tarn {

struct ProgramBinary {
  std::uint32_t format = 0;
  std::string bytes{};
};

// Stores program binaries on disk, in one file per renderer and variant, so that a new driver or source replaces the
// stale file. I/O errors are ignored, because they only cost a compilation.
class ProgramBinaryCache {
 public:
  ProgramBinaryCache(std::string directory, const Driver& driver);

  // Returns the stored binary only if it is intact and was built from `source` by this driver.
  [[nodiscard]] std::optional<ProgramBinary> load(std::string_view variant, std::string_view source) const;
  // Replaces the file atomically.
  void store(std::string_view variant, std::string_view source, const ProgramBinary& binary) const;

 private:
  [[nodiscard]] std::string get_file_path(std::string_view variant) const;
  [[nodiscard]] std::uint64_t compute_checksum(std::string_view source, const ProgramBinary& binary) const;

  std::string directory_;
  std::string renderer_;
  std::string driver_id_;
};

}  // namespace tarn

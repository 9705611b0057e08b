#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/error.h"
#include "tarn/constant_data.h"
#include "tarn/text.h"

namespace tarn::formats {

[[noreturn]] void throw_read_error();

// Runs `body`, and prefixes `path` to the message of any Error.
auto run_with_path_context(const std::string& path, const auto& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw_error(error.code(), "{}: {}", escape_text(path), error.what());
  }
}

// Bytes that constants can refer to. If `owner` is null, they are borrowed, and constants copy them.
struct SharedBytes {
  std::span<const std::byte> bytes{};
  std::shared_ptr<const void> owner{};

  [[nodiscard]] ConstantData share(std::span<const std::byte> range) const {
    return owner ? ConstantData::share(range, owner) : ConstantData(range.begin(), range.end());
  }
};

// A regular file. It is read, not mapped, so that truncation by another process is an error and not SIGBUS.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] SharedBytes read(std::uint64_t offset, std::uint64_t byte_count) const;

 private:
  // The public constructor delegates to this one, so that the destructor runs if it throws.
  explicit InputFile(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
  std::uint64_t size_ = 0;
};

}  // namespace tarn::formats

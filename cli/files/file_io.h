#pragma once

#include <cstdio>
#include <memory>
#include <span>
#include <string>

#include "cli/error.h"
#include "cli/files/array.h"

namespace tarn::cli {

using FileHandle = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// A regular file. It is read, not mapped, so that truncation by another process is an error and not SIGBUS.
class InputFile {
 public:
  explicit InputFile(const std::string& path);

  [[nodiscard]] std::size_t size() const { return size_; }
  // Returns the first `byte_count` bytes.
  [[nodiscard]] Bytes read(std::size_t byte_count) const;

 private:
  FileHandle file_;
  std::size_t size_ = 0;
};

struct OutputFile {
  std::string path;
  Bytes bytes;
};

// Replaces the files only after all of them are completely written. A termination signal leaves no temporary file.
void write_files_atomically(std::span<const OutputFile> files);

// Returns whether writing to the two paths would write to one file.
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace tarn::cli

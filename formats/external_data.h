#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "tarn/constant_data.h"

namespace tarn::formats {

// Reads weights from files in a model's directory and its subdirectories, and from nowhere else. Failures are thrown.
class ExternalDataReader {
 public:
  // A model in memory has no directory, so every read() fails.
  ExternalDataReader() = default;
  explicit ExternalDataReader(std::string model_path) : model_path_(std::move(model_path)) {}

  // `location` comes from the model, and is not trusted.
  ConstantData read(const std::string& location, std::uint64_t offset, std::uint64_t byte_count);

 private:
  [[nodiscard]] std::string resolve_location(const std::string& location) const;

  std::string model_path_;
  // The keys are canonical paths.
  std::map<std::string, std::uint64_t> bytes_read_;
  std::uint64_t total_bytes_ = 0;
};

}  // namespace tarn::formats

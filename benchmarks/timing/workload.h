#pragma once

#include <span>

#include "benchmarks/common/variant.h"
#include "benchmarks/timing/reference.h"

namespace tarn::bench {

// Peers are checked leniently: their rounding may differ, and their indices have other meanings.
enum class Strictness { Strict, Lenient };

// The buffers that every implementation uses for a case, and the expected result.
class Workload {
 public:
  explicit Workload(const Case& test_case);

  [[nodiscard]] const Addresses& addresses() const { return addresses_; }
  // These return all the bytes that the case reads and writes. Each range starts on a page.
  [[nodiscard]] std::span<const std::byte> read_bytes() const { return {read_.get(), read_size_}; }
  [[nodiscard]] std::span<std::byte> written_bytes() const { return {written_.get(), written_size_}; }

  // Poisons the output and runs the variant. Returns a description of the first mismatch, or an empty string.
  [[nodiscard]] std::string check_variant(const Variant& variant, Strictness strictness) const;

 private:
  Case case_;
  Block read_;
  Block written_;
  std::size_t read_size_;
  std::size_t written_size_;
  Addresses addresses_;
  Values expected_;
};

}  // namespace tarn::bench

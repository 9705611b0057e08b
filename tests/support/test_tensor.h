#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <optional>
#include <vector>

#include "tarn/tensor.h"
#include "tests/support/guarded_memory.h"
#include "tests/support/values.h"

namespace tarn::test {

// A tensor that detects out-of-bounds accesses. Its memory starts as poison: NaN, or integers near the maximum.
//
// On the CPU the memory is adjacent to a guard page. With Guard::Front, poison also follows the tensor. GLES has no
// guard pages, so there the tensor is then a view of a longer one.
class TestTensor {
 public:
  TestTensor(const Context& context, const TensorInfo& info, Guard guard = Guard::Back);

  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  [[nodiscard]] const TensorInfo& info() const { return tensor_.info(); }

  // Values are in row-major order. Neither call relies on the library's strided copy.
  void write(const std::vector<double>& values, Region region = Region::Inner);
  [[nodiscard]] std::vector<double> read(Region region = Region::Inner) const;
  // On the CPU, any write from now on faults.
  void make_read_only() const;

  // Asserts that all the memory is as the constructor or write() left it.
  [[nodiscard]] testing::AssertionResult unchanged() const;
  // Asserts that the memory between and around the region's elements is unchanged.
  [[nodiscard]] testing::AssertionResult unchanged_outside(Region region = Region::Inner) const;

 private:
  [[nodiscard]] std::vector<std::byte> download() const;
  [[nodiscard]] testing::AssertionResult matches_snapshot(const std::vector<std::byte>& memory) const;

  std::optional<GuardedMemory> host_;
  // This tensor covers all the memory as one row.
  Tensor row_;
  Tensor tensor_;
  // These are the bytes that were last written to the memory.
  std::vector<std::byte> snapshot_;
};

}  // namespace tarn::test

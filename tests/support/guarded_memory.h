#pragma once

#include <cstddef>
#include <span>

namespace tarn::test {

// The end of a block that is adjacent to a guard page.
enum class Guard { Front, Back };

// A block of memory between two inaccessible pages, adjacent to one of them.
class GuardedMemory {
 public:
  GuardedMemory(std::size_t bytes, Guard guard);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  [[nodiscard]] std::span<std::byte> bytes() const { return block_; }
  // Makes any later write fault, even one that stores the same value.
  void make_read_only() const;

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> block_;
};

}  // namespace tarn::test

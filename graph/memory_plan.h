#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tarn::graph {

// This is the largest offset alignment that OpenGL ES allows, and a multiple of the cache line.
inline constexpr std::int64_t kAllocationAlignment = 256;

// A buffer that is live from node `first` to node `last`, inclusive.
struct Lifetime {
  std::int64_t bytes = 0;
  std::size_t first = 0;
  std::size_t last = 0;
};

struct Allocation {
  std::size_t block = 0;
  std::int64_t offset = 0;
};

struct MemoryPlan {
  // These are indexed like the lifetimes.
  std::vector<Allocation> allocations{};
  std::vector<std::int64_t> block_bytes{};
};

// Lifetimes that overlap get separate bytes. No block grows past `block_limit`, though one lifetime may need a larger.
// It searches for a plan near the peak of live bytes, in O(n log n) time.
MemoryPlan plan_memory(std::span<const Lifetime> lifetimes, std::int64_t block_limit);

}  // namespace tarn::graph

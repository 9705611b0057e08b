#pragma once

#include <array>
#include <cstddef>

#include "core/arithmetic.h"

namespace tarn {

// A kernel's output as a sequence of independent work items, such as rows, tiles or elements.
struct WorkRange {
  Index item_count = 0;
  // Slices start at multiples of this item count, which is the kernel's preferred block size.
  Index step = 1;
  // The size of one item if the items are contiguous in the first output, or else 0. The scheduler uses it to start
  // slices on cache lines, which avoids false sharing.
  Index item_bytes = 0;
  // The approximate number of bytes that the whole pass loads and stores. Cheap passes run on the calling thread.
  double estimated_cost = 0;
  // Each worker gets this much scratch memory, aligned to a cache line. Its contents are not kept between calls.
  Index scratch_bytes = 0;
};

inline constexpr std::size_t kMaxOperands = 8;

// The address of element (0, 0, ...) of each of the step's operands.
struct CpuArguments {
  std::array<const std::byte*, kMaxOperands> inputs{};
  std::array<std::byte*, kMaxOperands> outputs{};
};

// One pass over an output. A kernel keeps no state between calls, and its results do not depend on the slicing.
class CpuKernel {
 public:
  CpuKernel() = default;
  CpuKernel(const CpuKernel&) = delete;
  CpuKernel& operator=(const CpuKernel&) = delete;
  virtual ~CpuKernel() = default;

  [[nodiscard]] virtual WorkRange get_work_range() const = 0;
  // Computes work items [begin, end).
  virtual void run(const CpuArguments& arguments, Index begin, Index end, std::byte* scratch) const noexcept = 0;
};

}  // namespace tarn

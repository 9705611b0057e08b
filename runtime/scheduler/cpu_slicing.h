#pragma once

#include <cstdint>

#include "core/cpu_kernel.h"

namespace tarn {

// Returns how many of `thread_count` threads the range has enough work for to outweigh the dispatch overhead.
int get_worker_count(const WorkRange& range, int thread_count);
// Returns whether the range has enough work to outweigh waking the workers.
bool is_long_job(const WorkRange& range);

// A work range, divided into chunks of nearly equal size. A slice is one or more adjacent chunks.
class Slicing {
 public:
  // `address` is that of the first output.
  Slicing(const WorkRange& range, int worker_count, std::uintptr_t address);

  [[nodiscard]] int chunk_count() const { return chunk_count_; }
  // Returns the first item of `chunk`, or the end of the range for chunk_count().
  [[nodiscard]] Index get_start(int chunk) const;

 private:
  // Chunks may start at item `first_boundary_ + i * period_`, for each i below `period_count_`.
  Index first_boundary_ = 0;
  Index period_;
  Index period_count_;
  Index item_count_;
  int chunk_count_;
};

}  // namespace tarn

#include "runtime/scheduler/cpu_slicing.h"

#include <algorithm>
#include <numeric>

namespace tarn {
namespace {

// The approximate throughput of a kernel whose data is cached. The x86 figure is Zen 5's, and the other is an estimate.
#if defined(__x86_64__)
constexpr double kCostPerMicrosecond = 192 << 10;
#else
constexpr double kCostPerMicrosecond = 24 << 10;
#endif
// A worker's cost must outweigh a few cache line transfers between cores, a chunk's the overhead of a kernel call, and
// a whole job's the system call that wakes a thread.
constexpr double kMinCostPerWorker = kCostPerMicrosecond;
constexpr double kMinCostPerChunk = 1.5 * kCostPerMicrosecond;
constexpr double kMinCostToWakeWorkers = 20 * kCostPerMicrosecond;
constexpr double kMaxChunksPerWorker = 16;
// Boundaries are aligned to cache lines only if that leaves this many per worker: load imbalance costs more than one
// shared line.
constexpr Index kMinBoundariesPerWorker = 8;

}  // namespace

int get_worker_count(const WorkRange& range, int thread_count) {
  const auto steps = static_cast<double>(ceil_div(range.item_count, range.step));
  return static_cast<int>(
      std::clamp<double>(std::min(range.estimated_cost / kMinCostPerWorker, steps), 1, thread_count));
}

bool is_long_job(const WorkRange& range) { return range.estimated_cost >= kMinCostToWakeWorkers; }

Slicing::Slicing(const WorkRange& range, int worker_count, std::uintptr_t address)
    : period_(range.step), item_count_(range.item_count) {
  const Index step_bytes = (range.step % kCacheLine) * (range.item_bytes % kCacheLine);
  const Index steps_per_line = kCacheLine / std::gcd(step_bytes, kCacheLine);
  if (item_count_ / range.step / steps_per_line >= kMinBoundariesPerWorker * worker_count) {
    for (Index steps = 0; steps < steps_per_line; ++steps) {
      if ((address + (steps * step_bytes)) % kCacheLine != 0) continue;
      first_boundary_ = steps * range.step;
      period_ = steps_per_line * range.step;
      break;
    }
  }
  period_count_ = ceil_div(item_count_ - first_boundary_, period_);
  const auto chunks_per_worker =
      static_cast<Index>(std::clamp(range.estimated_cost / worker_count / kMinCostPerChunk, 1., kMaxChunksPerWorker));
  chunk_count_ = static_cast<int>(std::min(chunks_per_worker * worker_count, period_count_));
}

Index Slicing::get_start(int chunk) const {
  if (chunk == 0) return 0;
  if (chunk == chunk_count_) return item_count_;
  return first_boundary_ + (static_cast<Index>(std::int64_t{period_count_} * chunk / chunk_count_) * period_);
}

}  // namespace tarn

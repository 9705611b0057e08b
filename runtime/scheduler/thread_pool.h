#pragma once

#include <chrono>
#include <memory>

#include "runtime/cpu/cores.h"
#include "runtime/fork.h"

namespace tarn {

// Work that is divided into numbered chunks, which may run in any order.
class Job {
 public:
  // Runs chunks [begin, end). Concurrent calls have different values of `worker_index`.
  virtual void run(int worker_index, int begin, int end) const noexcept = 0;

 protected:
  ~Job() = default;
};

// A work-stealing pool, in which the calling thread is worker 0.
//
// Each worker starts on its own contiguous range of chunks, the same on every run, so that its cache stays warm. It
// then steals from the end of the others' ranges. A caller never waits for a worker that has not started.
class ThreadPool {
 public:
  // Throws if a thread cannot be started.
  explicit ThreadPool(CorePolicy policy);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Returns the maximum number of workers, including the caller.
  [[nodiscard]] int size() const { return policy_.pool_size(); }
  // Returns the placement for the cores that the process may use now.
  [[nodiscard]] ThreadPlacement get_placement() const noexcept;

  // Runs each of up to 65,535 chunks once, on at most `max_workers` threads, which must be from 2 to size(). The caller
  // runs them all if the pool is busy, or in a forked child. Sleeping workers are woken only for a job that `is_long`
  // or that closely follows another.
  void run(const Job& job, int chunk_count, int max_workers, bool is_long) noexcept;

 private:
  class Worker;
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_inherited() const { return process_generation_ != get_process_generation(); }
  void apply_placement(const ThreadPlacement& placement) noexcept;
  void run_worker_loop(int worker_index);
  void run_chunks(const Job& job, int worker_index, int worker_count);
  void stop_workers();

  CorePolicy policy_;
  int process_generation_ = get_process_generation();
  std::unique_ptr<Worker[]> workers_;  // NOLINT(*-avoid-c-arrays): a forked child must be able to leak it.
  // Only the caller that holds worker 0 accesses the rest.
  int active_thread_count_ = 1;
  Clock::time_point next_placement_time_;
  Clock::time_point last_solo_end_time_;
};

}  // namespace tarn

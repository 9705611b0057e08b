#include "runtime/scheduler/thread_pool.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>

#include "core/arithmetic.h"
#include "core/error.h"

namespace tarn {
namespace {

// Workers spin for long enough to bridge the gap between a network's layers, but not so long as to drain a battery.
constexpr std::chrono::microseconds kSpinTime{200};
// A cpuset change resets the threads' affinity with no notification, so a pool that is in use reapplies it this often.
constexpr std::chrono::milliseconds kPlacementInterval{100};

void pause_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
  asm volatile("yield");
#endif
}

template <typename Condition>
bool spin_until(const Condition& condition) {
  if (condition()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (std::chrono::steady_clock::now() < deadline) {
    for (int i = 0; i < 256; ++i) {
      if (condition()) return true;
      pause_cpu();
    }
    // The thread that will satisfy the condition may be waiting for this core.
    std::this_thread::yield();
  }
  return false;
}

// Chunks [begin, end), in one word so that either end can be claimed atomically.
struct alignas(4) ChunkRange {
  std::uint16_t begin = 0;
  std::uint16_t end = 0;
};

ChunkRange make_range(int begin, int end) {
  return {static_cast<std::uint16_t>(begin), static_cast<std::uint16_t>(end)};
}

enum class WorkerState { Idle, Offered, Working, Stopped };

}  // namespace

// The fields that dispatch a job are in the first cache line. The alignment is two lines, as CPUs prefetch in pairs.
class alignas(2 * kCacheLine) ThreadPool::Worker {
 public:
  bool try_transition(WorkerState from, WorkerState to) { return state_.compare_exchange_strong(from, to); }

  [[nodiscard]] bool is_asleep() const { return sleeper_count_ != 0; }

  void set_state(WorkerState state) {
    state_ = state;
    if (sleeper_count_ == 0) return;
    // Taking the lock prevents a lost wakeup between a sleeper's last check and its wait.
    mutex_.lock();
    mutex_.unlock();
    state_changed_.notify_all();
  }

  WorkerState wait_while(WorkerState old_state) {
    WorkerState state = old_state;
    const auto has_changed = [&] { return (state = state_) != old_state; };
    while (!spin_until(has_changed)) {
      std::unique_lock lock(mutex_);
      ++sleeper_count_;
      // A worker that wakes after its job was withdrawn spins again, or it would miss every job in a stream of short
      // ones.
      if (!has_changed()) state_changed_.wait(lock);
      --sleeper_count_;
    }
    return state;
  }

  void assign_chunks(int begin, int end) { chunks_.store(make_range(begin, end), std::memory_order_relaxed); }

  // Claims a third of the remaining chunks, so that slices are large at first and small where two workers meet.
  ChunkRange claim_chunks(bool is_owner) {
    ChunkRange remaining = chunks_.load(std::memory_order_relaxed);
    while (remaining.begin != remaining.end) {
      const int count = ceil_div(remaining.end - remaining.begin, 3);
      const int split = is_owner ? remaining.begin + count : remaining.end - count;
      const ChunkRange front = make_range(remaining.begin, split);
      const ChunkRange back = make_range(split, remaining.end);
      if (chunks_.compare_exchange_weak(remaining, is_owner ? back : front, std::memory_order_relaxed)) {
        return is_owner ? front : back;
      }
    }
    return {};
  }

  const Job* job = nullptr;
  int worker_count = 0;
  std::atomic<pid_t> thread_id = 0;
  std::thread thread;

 private:
  std::atomic<ChunkRange> chunks_;
  std::atomic<WorkerState> state_ = WorkerState::Idle;
  std::atomic<int> sleeper_count_ = 0;
  std::mutex mutex_;
  std::condition_variable state_changed_;
};

ThreadPool::ThreadPool(CorePolicy policy) : policy_(std::move(policy)), workers_(new Worker[size()]) {
  int index = 1;
  try {
    for (; index < size(); ++index) workers_[index].thread = std::thread([this, index] { run_worker_loop(index); });
  } catch (const std::system_error& error) {
    stop_workers();
    throw_error(StatusCode::Unavailable, "cannot start thread {} of {}: {}; ask for fewer threads", index + 1, size(),
                error.what());
  } catch (...) {
    stop_workers();
    throw;
  }
  for (index = 1; index < size(); ++index) workers_[index].thread_id.wait(0);
  apply_placement(policy_.place_threads(get_affinity(getpid())));
}

ThreadPool::~ThreadPool() {
  // A forked child cannot join the parent's threads, or destroy condition variables that they were waiting on.
  if (is_inherited()) {
    std::ignore = workers_.release();
  } else {
    stop_workers();
  }
}

ThreadPlacement ThreadPool::get_placement() const noexcept {
  CoreSet allowed = get_affinity(getpid());
  if (is_inherited() || size() == 1) return {policy_.place_threads(allowed).cores, 1};
  // A cpuset change restricts every thread. An app that only pins its main thread must not confine the workers too.
  allowed |= get_affinity(workers_[1].thread_id);
  return policy_.place_threads(allowed);
}

void ThreadPool::apply_placement(const ThreadPlacement& placement) noexcept {
  for (int index = 1; index < size(); ++index) set_affinity(workers_[index].thread_id, placement.cores);
  active_thread_count_ = placement.thread_count;
  next_placement_time_ = Clock::now() + kPlacementInterval;
}

void ThreadPool::run(const Job& job, int chunk_count, int max_workers, bool is_long) noexcept {
  using enum WorkerState;
  if (is_inherited() || !workers_[0].try_transition(Idle, Working)) {
    job.run(0, 0, chunk_count);
    return;
  }
  const Clock::time_point now = Clock::now();
  if (now >= next_placement_time_) apply_placement(get_placement());
  const int worker_count = std::min(max_workers, active_thread_count_);
  const bool is_solo = !is_long && workers_[1].is_asleep() && now > last_solo_end_time_ + kSpinTime;
  for (int index = 0; index < worker_count; ++index) {
    Worker& worker = workers_[index];
    worker.assign_chunks(chunk_count * index / worker_count, chunk_count * (index + 1) / worker_count);
    if (index == 0 || is_solo) continue;
    worker.job = &job;
    worker.worker_count = worker_count;
    worker.set_state(Offered);
  }
  run_chunks(job, 0, worker_count);
  for (int index = 1; index < worker_count; ++index) {
    if (!workers_[index].try_transition(Offered, Idle)) workers_[index].wait_while(Working);
  }
  if (is_solo) last_solo_end_time_ = Clock::now();
  workers_[0].set_state(Idle);
}

void ThreadPool::run_worker_loop(int worker_index) {
  using enum WorkerState;
  Worker& worker = workers_[worker_index];
  worker.thread_id = gettid();
  worker.thread_id.notify_one();
  while (worker.wait_while(Idle) != Stopped) {
    if (!worker.try_transition(Offered, Working)) continue;
    run_chunks(*worker.job, worker_index, worker.worker_count);
    worker.set_state(Idle);
  }
}

void ThreadPool::run_chunks(const Job& job, int worker_index, int worker_count) {
  for (int i = 0; i < worker_count; ++i) {
    Worker& owner = workers_[(worker_index + i) % worker_count];
    for (ChunkRange range = owner.claim_chunks(i == 0); range.begin != range.end; range = owner.claim_chunks(i == 0)) {
      job.run(worker_index, range.begin, range.end);
    }
  }
}

void ThreadPool::stop_workers() {
  for (int index = 1; index < size(); ++index) workers_[index].set_state(WorkerState::Stopped);
  for (int index = 1; index < size() && workers_[index].thread.joinable(); ++index) workers_[index].thread.join();
}

}  // namespace tarn

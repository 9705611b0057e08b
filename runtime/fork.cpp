#include "runtime/fork.h"

#include <pthread.h>

namespace tarn {
namespace {

// Only a child's first thread writes this, before any other can exist. Comparing getpid() would cost a system call.
int process_generation = 1;

// The handler is registered at load time, because a lazy initializer has a lock that a fork could leave held.
[[gnu::constructor(101)]] void register_fork_handler() {
  pthread_atfork(nullptr, nullptr, [] { ++process_generation; });
}

}  // namespace

int get_process_generation() noexcept { return process_generation; }

void ForkSafeMutex::lock() noexcept {
  while (owner_generation_.exchange(process_generation, std::memory_order_acquire) == process_generation) {
    owner_generation_.wait(process_generation, std::memory_order_relaxed);
  }
}

void ForkSafeMutex::unlock() noexcept {
  owner_generation_ = 0;
  owner_generation_.notify_one();
}

}  // namespace tarn

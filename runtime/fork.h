#pragma once

// After fork(), the child has only the thread that called it. Whatever other threads held is never released.

#include <atomic>

namespace tarn {

// Returns a positive number that is larger in a forked child than in its parent. An object that stores the number when
// it starts threads or calls a driver can tell that it has been inherited.
int get_process_generation() noexcept;

// A mutex that a forked child can lock even if one of the parent's threads held it at the fork. The data that it guards
// must stay usable if a critical section stops at any point.
class ForkSafeMutex {
 public:
  void lock() noexcept;
  void unlock() noexcept;

 private:
  // The generation of the process in which it was locked, or 0 if it is unlocked.
  std::atomic<int> owner_generation_ = 0;
};

}  // namespace tarn

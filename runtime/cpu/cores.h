#pragma once

#include <sys/types.h>

#include <bitset>
#include <cstddef>
#include <string>
#include <vector>

#include "tarn/context.h"

namespace tarn {

// A set of cores, indexed by the system's numbers. Linux supports up to 8,192.
using CoreSet = std::bitset<8192>;

struct ThreadPlacement {
  // The affinity of the worker threads.
  CoreSet cores{};
  // This includes the calling thread.
  int thread_count = 1;
};

// Selects cores and a thread count from the options and the CPU topology, for any set of allowed cores. That set can
// change: Android restricts a background app to the little cores.
class CorePolicy {
 public:
  // Throws if the options name a core that is not in `allowed`.
  CorePolicy(const ContextOptions& options, const CoreSet& allowed,
             const std::string& sysfs = "/sys/devices/system/cpu");

  // Returns the largest thread count that place_threads() can select.
  [[nodiscard]] int pool_size() const { return pool_size_; }
  [[nodiscard]] ThreadPlacement place_threads(const CoreSet& allowed) const noexcept;

 private:
  [[nodiscard]] int count_physical_cores(const CoreSet& cores) const noexcept;

  int requested_threads_;
  bool has_named_cores_;
  CoreSet preferred_cores_;
  // For each core, the first hardware thread of its physical core.
  std::vector<std::size_t> first_siblings_;
  int pool_size_ = static_cast<int>(CoreSet().size());
};

// Returns the main thread's affinity, since an app may have pinned the calling thread. Throws if it cannot be read.
CoreSet get_allowed_cores();

// Returns an empty set on failure.
CoreSet get_affinity(pid_t thread_id) noexcept;
// A failure is ignored, because the system may remove cores from a process at any time.
void set_affinity(pid_t thread_id, const CoreSet& cores) noexcept;

// Returns a list such as "0-3, 6".
std::string describe_cores(const CoreSet& cores);

}  // namespace tarn

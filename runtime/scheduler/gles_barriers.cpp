#include "runtime/scheduler/gles_barriers.h"

#include <algorithm>

namespace tarn {

bool BarrierTracker::record_pass(std::span<const GlesBinding> uses, std::span<BufferHistory* const> histories) {
  const auto get_history = [&](const GlesBinding& use) { return histories[static_cast<std::size_t>(use.slot)]; };
  const bool needs_barrier = std::ranges::any_of(uses, [&](const GlesBinding& use) {
    return get_history(use)->written > last_before_storage_barrier_ ||
           (use.written && get_history(use)->read > last_before_storage_barrier_);
  });
  if (needs_barrier) last_before_storage_barrier_ = last_pass_;
  ++last_pass_;
  for (const GlesBinding& use : uses) (use.written ? get_history(use)->written : get_history(use)->read) = last_pass_;
  return needs_barrier;
}

bool BarrierTracker::record_host_access(const BufferHistory& buffer) {
  const bool needs_barrier = buffer.written > last_before_update_barrier_;
  if (needs_barrier) last_before_update_barrier_ = last_pass_;
  return needs_barrier;
}

}  // namespace tarn

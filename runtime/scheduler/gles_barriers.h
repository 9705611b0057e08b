#pragma once

#include <cstdint>
#include <span>

#include "core/gles_kernel.h"

namespace tarn {

// The sequence numbers of the last passes that read and wrote a buffer, or 0 if none has.
struct BufferHistory {
  std::uint64_t read = 0;
  std::uint64_t written = 0;
};

// Decides which memory barriers a GL context needs, from each buffer's last and next use. The caller issues them.
// A barrier covers every buffer, so the tracker stores only the last pass before each kind of barrier.
class BarrierTracker {
 public:
  // Records a pass, and returns whether a SHADER_STORAGE barrier must precede it. `histories` is indexed by slot.
  [[nodiscard]] bool record_pass(std::span<const GlesBinding> uses, std::span<BufferHistory* const> histories);
  // Returns whether a BUFFER_UPDATE barrier must precede a map or a copy. GL itself orders those after shader reads.
  [[nodiscard]] bool record_host_access(const BufferHistory& buffer);
  // Records that the caller has issued GL_ALL_BARRIER_BITS.
  void record_full_barrier() { last_before_storage_barrier_ = last_before_update_barrier_ = last_pass_; }

 private:
  std::uint64_t last_pass_ = 0;
  std::uint64_t last_before_storage_barrier_ = 0;
  std::uint64_t last_before_update_barrier_ = 0;
};

}  // namespace tarn

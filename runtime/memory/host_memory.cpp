#include "runtime/memory/host_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/error.h"

namespace tarn {
namespace {

// Huge pages reduce TLB misses and page faults for large weights. The kernel may ignore the advice.
void advise_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t kHugePageBytes = 2 << 20;
  if (std::align(kHugePageBytes, kHugePageBytes, start, bytes) != nullptr) {
    madvise(start, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  }
}

class HostBuffer final : public Buffer {
 public:
  // calloc leaves the pages untouched, so a workspace that is replaced before its first use costs no memory.
  explicit HostBuffer(std::size_t bytes) : allocation_(std::calloc(bytes + kCacheLine, 1), &std::free) {
    if (!allocation_) throw_error(StatusCode::OutOfMemory, "out of memory for {} bytes", bytes);
    void* start = allocation_.get();
    std::size_t capacity = bytes + kCacheLine;
    data_ = static_cast<std::byte*>(std::align(kCacheLine, bytes, start, capacity));
    advise_huge_pages(data_, bytes);
  }

  void write(std::size_t offset, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, data_ + offset);
  }
  void read(std::size_t offset, std::span<std::byte> bytes) override {
    std::copy_n(data_ + offset, bytes.size(), bytes.data());
  }
  std::byte* map() override { return data_; }
  void unmap() noexcept override {}
  void visit(const std::function<void(std::byte*)>& visitor) override { visitor(data_); }

 private:
  std::unique_ptr<void, void (*)(void*)> allocation_;
  std::byte* data_;
};

}  // namespace

Memory allocate_host_memory(std::size_t bytes) {
  const auto buffer = std::make_shared<HostBuffer>(bytes);
  return {.buffer = buffer, .host = buffer->map()};
}

}  // namespace tarn

#include "tests/support/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace tarn::test {
namespace {

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

void protect_between_guards(std::span<std::byte> mapping, int access) {
  if (mprotect(mapping.data() + page_size(), mapping.size() - (2 * page_size()), access) != 0) {
    throw std::system_error(errno, std::generic_category(), "mprotect");
  }
}

}  // namespace

GuardedMemory::GuardedMemory(std::size_t bytes, Guard guard) {
  const std::size_t page = page_size();
  const std::size_t size = (((bytes + page - 1) / page) + 2) * page;
  void* const address = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  mapping_ = {static_cast<std::byte*>(address), size};
  block_ = mapping_.subspan(guard == Guard::Front ? page : size - page - bytes, bytes);
  protect_between_guards(mapping_, PROT_READ | PROT_WRITE);
}

GuardedMemory::~GuardedMemory() { munmap(mapping_.data(), mapping_.size()); }

void GuardedMemory::make_read_only() const { protect_between_guards(mapping_, PROT_READ); }

}  // namespace tarn::test

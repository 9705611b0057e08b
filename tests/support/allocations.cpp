#include "tests/support/allocations.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace tarn::test {
namespace {

// The updates are relaxed, or they would synchronize the threads and hide races from ThreadSanitizer.
std::atomic<std::size_t> allocations{0};
std::atomic<std::ptrdiff_t> host_allocations{0};
std::atomic<std::ptrdiff_t> gl_objects{0};
thread_local FailingAllocation* active_fault = nullptr;
thread_local int driver_calls = 0;

// Thread creation fails when the default stack size exceeds the address space.
void set_thread_creation_fails([[maybe_unused]] bool fails) {
#ifdef __GLIBC__
  static std::size_t default_stack_bytes = 0;
  pthread_attr_t attributes;
  pthread_getattr_default_np(&attributes);
  if (fails) pthread_attr_getstacksize(&attributes, &default_stack_bytes);
  pthread_attr_setstacksize(&attributes, fails ? SIZE_MAX - (std::size_t{1} << 24) : default_stack_bytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
#endif
}

void* try_allocate(std::size_t bytes, std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) {
  void* memory = nullptr;
  const std::size_t boundary = std::max(static_cast<std::size_t>(alignment), sizeof(void*));
  if (FailingAllocation::should_fail_host_allocation() ||
      posix_memalign(&memory, boundary, std::max<std::size_t>(bytes, 1)) != 0)
    return nullptr;
  if (driver_calls == 0) host_allocations.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

void* throw_if_null(void* memory) {
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void release(void* memory) {
  if (memory != nullptr && driver_calls == 0) host_allocations.fetch_sub(1, std::memory_order_relaxed);
  std::free(memory);
}

}  // namespace

std::size_t allocation_count() { return allocations.load(); }
std::ptrdiff_t live_host_allocations() { return host_allocations.load(); }
std::ptrdiff_t live_gl_objects() { return gl_objects.load(); }
void add_live_gl_objects(std::ptrdiff_t count) { gl_objects.fetch_add(count, std::memory_order_relaxed); }

FailingAllocation::FailingAllocation(std::size_t success_count, FaultKind kind)
    : remaining_successes_(success_count), kind_(kind) {
  active_fault = this;
}

FailingAllocation::~FailingAllocation() {
  active_fault = nullptr;
  if (has_triggered_ && kind_ == FaultKind::Threads) set_thread_creation_fails(false);
}

bool FailingAllocation::should_fail_host_allocation() {
  if (driver_calls > 0) return false;
  allocations.fetch_add(1, std::memory_order_relaxed);
  if (active_fault == nullptr || active_fault->kind_ == FaultKind::OneGlCall || !active_fault->count_call())
    return false;
  if (active_fault->kind_ != FaultKind::Threads) return true;
  set_thread_creation_fails(true);
  return false;
}

bool FailingAllocation::should_fail_gl_call() {
  return active_fault != nullptr && active_fault->kind_ == FaultKind::OneGlCall && active_fault->count_call();
}

bool FailingAllocation::count_call() {
  if (has_triggered_) return kind_ == FaultKind::AllHostMemory;
  has_triggered_ = remaining_successes_-- == 0;
  return has_triggered_;
}

DriverCall::DriverCall() { ++driver_calls; }
DriverCall::~DriverCall() { --driver_calls; }

}  // namespace tarn::test

using tarn::test::release;
using tarn::test::throw_if_null;
using tarn::test::try_allocate;

// The linker's --wrap=calloc sends the library's calls here, and no shared library's. A static C library's come too,
// but are not for single bytes. NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl*)
extern "C" void* __real_calloc(std::size_t count, std::size_t bytes);
extern "C" void* __wrap_calloc(std::size_t count, std::size_t bytes) {
  return bytes == 1 && tarn::test::FailingAllocation::should_fail_host_allocation() ? nullptr
                                                                                    : __real_calloc(count, bytes);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl*)

// The array forms call these, or under a sanitizer are its own matching pair.
void* operator new(std::size_t bytes) { return throw_if_null(try_allocate(bytes)); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return throw_if_null(try_allocate(bytes, alignment));
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return try_allocate(bytes); }
void* operator new(std::size_t bytes, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return try_allocate(bytes, alignment);
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { release(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept { release(memory); }

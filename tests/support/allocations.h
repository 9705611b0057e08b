#pragma once

#include <cstddef>
#include <cstdint>

// The test program intercepts operator new, calloc and the GL driver, to count allocations and to inject failures. The
// GL driver's own allocations are neither counted nor failed.
namespace tarn::test {

// Returns the number of calls of operator new and calloc so far, on all threads.
std::size_t allocation_count();
// Returns the number of allocations from operator new that have not been deleted.
std::ptrdiff_t live_host_allocations();
// Returns the number of live buffers, programs, shaders, samplers, fences, surfaces and contexts.
std::ptrdiff_t live_gl_objects();

enum class FaultKind : std::uint8_t {
  OneHostAllocation,
  // The allocation fails, and so does every later one.
  AllHostMemory,
  // The allocation succeeds, but no thread can start after it. It needs glibc.
  Threads,
  // One GL or EGL call that needs memory fails. Host allocations succeed.
  OneGlCall,
};

// While this object exists, the calling thread's allocations succeed `success_count` times, and then the fault occurs.
class FailingAllocation {
 public:
  explicit FailingAllocation(std::size_t success_count, FaultKind kind = FaultKind::OneHostAllocation);
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;
  ~FailingAllocation();

  [[nodiscard]] bool has_triggered() const { return has_triggered_; }

  // The interceptors call these. Each call counts as one allocation.
  static bool should_fail_host_allocation();
  static bool should_fail_gl_call();

 private:
  bool count_call();

  std::size_t remaining_successes_;
  FaultKind kind_;
  bool has_triggered_ = false;
};

// While this object exists, the thread's allocations are attributed to the GL driver.
class DriverCall {
 public:
  DriverCall();
  DriverCall(const DriverCall&) = delete;
  DriverCall& operator=(const DriverCall&) = delete;
  ~DriverCall();
};

void add_live_gl_objects(std::ptrdiff_t count);

}  // namespace tarn::test

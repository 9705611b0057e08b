#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tests/stress/jobs.h"
#include "tests/support/allocations.h"

namespace tarn::test {

inline constexpr std::int64_t kPatternSide = 12;

// Fills a dense tensor. For rank 4, the values have period kPatternSide along axes 1 and 2, and all images are equal.
void write_pattern(const TensorInfo& info, std::span<std::byte> bytes);

// The entire memory of each output tensor.
using OutputBytes = std::vector<std::vector<std::byte>>;

// A job's function and tensors on one context, used as an app would use them. Failures are thrown.
class Session {
 public:
  using Call = std::function<Status()>;
  // Invokes a library call one or more times. The last invocation must succeed.
  using Caller = std::function<void(const Call&)>;
  static void call_once(const Call& call);

  Session(const StressJob& job, const Context& context, const Caller& caller = call_once);

  // Configures the function with new tensors. The old ones stay in use until that succeeds.
  void configure(const Caller& caller, const Caller& configuring_caller);
  // Writes the inputs, clears the outputs, runs, waits on a fence, and reads the outputs.
  OutputBytes compute_outputs(const Caller& caller = call_once);
  void write_inputs(const Caller& caller = call_once);
  Status run() { return job_->run(*function_); }

  [[nodiscard]] const IFunction& function() const { return *function_; }
  // A function with no output tensor modifies its input in place.
  [[nodiscard]] std::span<const Tensor> outputs() const {
    return std::span(tensors_).subspan(inputs_ == tensors_.size() ? 0 : inputs_);
  }

 private:
  const StressJob* job_;
  Context context_;
  std::unique_ptr<IFunction> function_;
  std::vector<Tensor> tensors_;
  std::size_t inputs_ = 0;
};

// The open files, host allocations and GL objects that the process has at construction.
class ResourceSnapshot {
 public:
  ResourceSnapshot();
  [[nodiscard]] testing::AssertionResult is_unchanged() const;

 private:
  std::ptrdiff_t file_count_;
  std::ptrdiff_t host_allocations_ = live_host_allocations();
  std::ptrdiff_t gl_objects_ = live_gl_objects();
};

// Injects the fault at each allocation of each call in the job's lifetime. Each failure must return a Status and keep
// the old configuration, a retry must give the expected result, and nothing may leak. Returns the failure count.
std::size_t inject_allocation_failures(const StressJob& job, const std::function<Result<Context>()>& get_context,
                                       FaultKind fault_kind);

}  // namespace tarn::test

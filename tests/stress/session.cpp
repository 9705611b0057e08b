#include "tests/stress/session.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <optional>
#include <stdexcept>

#include "tests/support/random.h"
#include "tests/support/status.h"
#include "tests/support/values.h"

namespace tarn::test {
namespace {

// Copying the message would be an allocation of the test's own.
template <typename T, typename Use>
Status with_value(Result<T> result, const Use& use) {
  if (!result.ok()) return {result.status().code(), ""};
  use(*result);
  return {};
}

// Without TARN_TEST_LARGE, a call's first allocations all fail in sequence, and later ones are sampled.
std::size_t get_next_success_count(std::size_t success_count) {
  return success_count + 1 + (is_large_suite() ? 0 : success_count / (sampling() ? 2 : 16));
}

// `after_failure` is called with no fault injected.
Session::Caller make_fault_injecting_caller(FaultKind fault_kind, std::size_t& failures,
                                            const std::function<void()>& after_failure) {
  return [&failures, fault_kind, after_failure](const Session::Call& call) {
    for (std::size_t success_count = 0;; success_count = get_next_success_count(success_count)) {
      std::optional<FailingAllocation> failing(std::in_place, success_count, fault_kind);
      const Status status = call();
      const bool has_triggered = failing->has_triggered();
      failing.reset();
      if (!has_triggered) return require(status);
      // The call had a fallback, as std::stable_sort does.
      if (status.ok()) return;
      ++failures;
      EXPECT_EQ(status.code(), StatusCode::OutOfMemory) << "after " << success_count << ": " << status.message();
      after_failure();
    }
  };
}

}  // namespace

void write_pattern(const TensorInfo& info, std::span<std::byte> bytes) {
  const Dims shape = info.shape.size() == 4 ? info.shape : Dims{1, 1, 1, info.shape.elements()};
  const std::size_t size = element_size(info.type);
  const std::size_t row_bytes = static_cast<std::size_t>(shape[2] * shape[3]) * size;
  const std::size_t period_bytes = std::min(row_bytes, static_cast<std::size_t>(kPatternSide * shape[3]) * size);
  for (std::int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    const std::span<std::byte> row_data = bytes.subspan(static_cast<std::size_t>(row) * row_bytes, row_bytes);
    RandomGenerator random(static_cast<std::uint64_t>(row % shape[1] % kPatternSide));
    for (std::size_t offset = 0; offset < period_bytes; offset += size) {
      const double value = is_float(info.type) ? random.uniform(-1, 1) : static_cast<double>(random.integer(0, 127));
      const std::uint64_t bits = encode(info.type, value);
      std::memcpy(&row_data[offset], &bits, size);
    }
    for (std::size_t offset = period_bytes; offset < row_bytes; offset += period_bytes) {
      std::memcpy(&row_data[offset], row_data.data(), std::min(period_bytes, row_bytes - offset));
    }
  }
}

void Session::call_once(const Call& call) { require(call()); }

Session::Session(const StressJob& job, const Context& context, const Caller& caller)
    : job_(&job), context_(context), function_(job.make()) {
  configure(caller, caller);
}

void Session::configure(const Caller& caller, const Caller& configuring_caller) {
  caller([&] { return job_->validate(context_); });
  std::vector<Tensor> tensors(job_->tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    caller([&] {
      tensors[i] = Tensor(context_, job_->tensors[i]);
      return tensors[i].allocate();
    });
  }
  configuring_caller([&] { return job_->configure(*function_, context_, tensors); });
  inputs_ = job_->inputs;
  if (const auto* network = dynamic_cast<const Network*>(function_.get())) {
    for (const Port& port : network->inputs()) tensors.push_back(port.tensor);
    inputs_ = tensors.size();
    for (const Port& port : network->outputs()) tensors.push_back(port.tensor);
  }
  tensors_ = std::move(tensors);
}

void Session::write_inputs(const Caller& caller) {
  for (const Tensor& input : std::span(tensors_).first(inputs_)) {
    const TensorInfo& info = input.info();
    if (info.border == Border{}) {
      caller([&] { return with_value(input.map(), [&](const Mapping& all) { write_pattern(info, all.bytes()); }); });
    } else {
      std::vector<std::byte> bytes(info.shape.elements() * element_size(info.type));
      write_pattern(info, bytes);
      caller([&] { return input.write(bytes); });
    }
  }
}

OutputBytes Session::compute_outputs(const Caller& caller) {
  OutputBytes result;
  std::vector<Tensor> byte_views;
  for (const Tensor& output : outputs()) {
    const std::vector<std::byte>& zeros = result.emplace_back(output.info().bytes());
    Tensor& byte_view = byte_views.emplace_back();
    caller([&] {
      return with_value(output.view({{zeros.size()}, DataType::QU8}), [&](const Tensor& view) { byte_view = view; });
    });
    caller([&] { return byte_view.write(zeros); });
  }
  write_inputs(caller);
  caller([&] { return run(); });
  gles::Fence fence;
  caller([&] { return fence.mark(context_); });
  caller([&] { return with_value(fence.wait(std::chrono::hours(1)), [](bool) {}); });
  for (std::size_t i = 0; i < byte_views.size(); ++i) caller([&] { return byte_views[i].read(result[i]); });
  return result;
}

ResourceSnapshot::ResourceSnapshot()
    : file_count_(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {})) {
  // The directory iterator's allocations have been freed by now.
  host_allocations_ = live_host_allocations();
}

testing::AssertionResult ResourceSnapshot::is_unchanged() const {
  const ResourceSnapshot now;
  if (now.file_count_ == file_count_ && now.host_allocations_ == host_allocations_ && now.gl_objects_ == gl_objects_) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << now.host_allocations_ - host_allocations_ << " more host allocations, "
                                     << now.gl_objects_ - gl_objects_ << " more GL objects and "
                                     << now.file_count_ - file_count_ << " more open files";
}

std::size_t inject_allocation_failures(const StressJob& job, const std::function<Result<Context>()>& get_context,
                                       FaultKind fault_kind) {
  SCOPED_TRACE(job.name);
  const OutputBytes expected = Session(job, get_value(get_context())).compute_outputs();
  std::size_t failures = 0;
  const ResourceSnapshot before;
  {
    const Session::Caller caller = make_fault_injecting_caller(fault_kind, failures, [] {});
    std::optional<Context> context;
    caller([&] { return with_value(get_context(), [&](const Context& created) { context = created; }); });
    Session session(job, context.value(), caller);
    EXPECT_TRUE(session.compute_outputs(caller) == expected);
    session.configure(Session::call_once, make_fault_injecting_caller(fault_kind, failures, [&] {
                        EXPECT_TRUE(session.compute_outputs() == expected);
                      }));
    EXPECT_TRUE(session.compute_outputs() == expected);
    // Destructors have no way to report a failure, so they must not need to.
    const FailingAllocation failing(0, fault_kind);
    const Session last = std::move(session);
    context.reset();
  }
  EXPECT_TRUE(before.is_unchanged());
  return failures;
}

}  // namespace tarn::test

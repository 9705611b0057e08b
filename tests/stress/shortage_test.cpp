// Injects a failure into each host allocation, thread creation and GL allocation.

#include <optional>
#include <set>

#include "tests/stress/session.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

constexpr Dims kFaultInjectionShape{1, 8, 8, 16};

TARN_CONTEXT_SUITE(AllocationFailure, backend_context_names());

// A new context has its own allocations, and on GLES compiles its shaders. That is slow, so few jobs get one.
void inject_failures_into_every_job(const std::string& name, FaultKind fault_kind) {
  const ContextOptions options = context_options(name);
  const Context& cached_context = *shared_context(name);
  const std::vector<StressJob> jobs = make_all_jobs(kFaultInjectionShape);
  for (const std::size_t index : sample(jobs.size(), 8)) {
    EXPECT_GT(
        inject_allocation_failures(jobs[index], [&]() -> Result<Context> { return cached_context; }, fault_kind), 0U);
  }
  for (const StressJob& job : std::span(jobs).first(is_large_suite() ? jobs.size() : 1)) {
    EXPECT_GT(inject_allocation_failures(job, [&] { return Context::create(options); }, fault_kind), 0U);
  }
}

TEST_P(AllocationFailure, OfOneHostAllocation) {
  inject_failures_into_every_job(GetParam(), FaultKind::OneHostAllocation);
}

TEST_P(AllocationFailure, OfAllHostMemory) { inject_failures_into_every_job(GetParam(), FaultKind::AllHostMemory); }

TEST_P(AllocationFailure, OfGlMemory) {
  if (on_cpu()) GTEST_SKIP() << "the CPU makes no GL calls";
  inject_failures_into_every_job(GetParam(), FaultKind::OneGlCall);
}

TEST_P(AllocationFailure, RunAllocatesNothing) {
  const std::vector<StressJob> jobs =
      make_all_jobs(on_cpu() && !sampling() ? Dims{1, 64, 64, 16} : kFaultInjectionShape);
  for (const StressJob& job : jobs) {
    Session session(job, context());
    // This frame is larger than configure() was told to expect.
    if (job.name == "frame" && !on_cpu()) require(session.run());
    const std::size_t allocations = allocation_count();
    const std::ptrdiff_t objects = live_gl_objects();
    const Status status = session.run();
    EXPECT_EQ(allocation_count(), allocations) << job.name;
    EXPECT_EQ(live_gl_objects(), objects) << job.name;
    EXPECT_OK(status);
  }
}

#ifdef __GLIBC__
// Each thread creation is preceded by an allocation, which triggers the fault.
TEST(ThreadCreationFailure, ReturnsAStatusAndStopsTheOtherThreads) {
  std::set<std::string> causes;
  for (std::size_t success_count = 0;; ++success_count) {
    std::optional<FailingAllocation> failing(std::in_place, success_count, FaultKind::Threads);
    const Result<Context> context = Context::create({.threads = 4});
    const bool has_triggered = failing->has_triggered();
    failing.reset();
    if (!has_triggered) break;
    if (context.ok()) continue;
    EXPECT_FAILS(Unavailable, "ask for fewer threads", context);
    causes.insert(context.status().message());
  }
  EXPECT_EQ(causes.size(), 3U);
}
#endif

}  // namespace
}  // namespace tarn::test

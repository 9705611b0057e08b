// Long-running use must not leak resources.

#include <unistd.h>

#include <fstream>

#include "tests/stress/session.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

constexpr Dims kSoakShape{1, 4, 4, 4};

TARN_CONTEXT_SUITE(Soak, backend_context_names());

// The resident size also covers malloc, thread stacks and the driver.
std::int64_t get_resident_bytes() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

// The first `warm_up_count` steps fill the caches.
void expect_no_leak(std::size_t warm_up_count, std::size_t count, const std::function<void(std::size_t)>& step) {
  for (std::size_t i = 0; i < warm_up_count; ++i) step(i);
  const std::int64_t resident = get_resident_bytes();
  const ResourceSnapshot before;
  for (std::size_t i = 0; i < count; ++i) step(i);
  EXPECT_TRUE(before.is_unchanged());
  const std::int64_t growth = get_resident_bytes() - resident;
  testing::Test::RecordProperty("resident_growth", std::to_string(growth));
  // In a short run, the allocator's fluctuations would exceed any leak.
  EXPECT_TRUE(!is_large_suite() || growth < 8 << 20) << growth << " more resident bytes";
}

TEST_P(Soak, Runs) {
  const std::vector<StressJob> jobs = make_function_jobs(kSoakShape);
  std::vector<Session> sessions;
  std::vector<OutputBytes> expected;
  for (const std::size_t index : sample(jobs.size(), 4)) {
    expected.push_back(sessions.emplace_back(jobs[index], context()).compute_outputs());
  }
  expect_no_leak(sessions.size(), is_large_suite() ? 100'000 : 10 * sessions.size(), [&](std::size_t i) {
    const std::size_t position = i % sessions.size();
    if (i % 7 == 0) {
      ASSERT_TRUE(sessions[position].compute_outputs() == expected[position]) << "run " << i;
    } else {
      require(sessions[position].run());
    }
  });
}

TEST_P(Soak, CreatesAndDestroysFunctions) {
  const std::vector<StressJob> jobs = make_all_jobs(kSoakShape);
  const std::vector<std::size_t> indices = sample(jobs.size(), 4);
  expect_no_leak(indices.size(), is_large_suite() ? 1000 : indices.size(),
                 [&](std::size_t i) { Session(jobs[indices[i % indices.size()]], context()).compute_outputs(); });
}

TEST_P(Soak, CreatesAndDestroysContexts) {
  const std::vector<StressJob> jobs = make_function_jobs(kSoakShape);
  const ContextOptions options = context_options(GetParam());
  const std::size_t used = is_large_suite() ? jobs.size() : 1;
  expect_no_leak(used, is_large_suite() ? 1000 : 3, [&](std::size_t i) {
    Session(jobs[i % used], get_value(Context::create(options))).compute_outputs();
  });
}

}  // namespace
}  // namespace tarn::test

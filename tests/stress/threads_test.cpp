// Many threads on one context, many contexts, and any number of workers.

#include <future>

#include "tests/stress/session.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(ManyThreads, backend_context_names());

// On the CPU the shape is large enough to be split between workers.
Dims get_parallel_shape(Backend backend) {
  if (backend == Backend::Gles) return {1, 8, 8, 16};
  return sampling() && !is_large_suite() ? Dims{1, 42, 38, 16} : Dims{2, 102, 94, 16};
}

void run_on_threads(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (std::size_t i = 0; i < count; ++i) threads.push_back(std::async(std::launch::async, work, i));
  for (std::future<void>& thread : threads) thread.get();
}

// Each thread runs some jobs, from creating their tensors to destroying them, on the context from `get_context`.
void run_jobs_concurrently(const Context& baseline, std::size_t max_jobs, const std::function<Context()>& get_context) {
  const std::vector<StressJob> jobs = make_all_jobs(get_parallel_shape(baseline.backend()));
  const std::vector<std::size_t> indices = sample(is_large_suite() ? jobs.size() : std::min(jobs.size(), max_jobs), 6);
  std::vector<OutputBytes> expected;
  expected.reserve(indices.size());
  for (const std::size_t index : indices) expected.push_back(Session(jobs[index], baseline).compute_outputs());
  run_on_threads(is_large_suite() ? 8 : 3, [&](std::size_t thread) {
    const Context context = get_context();
    for (std::size_t position = 0; position < indices.size(); ++position) {
      // Pairs of threads run the same job at the same time.
      const std::size_t i = (position + (thread / 2 * 5)) % indices.size();
      EXPECT_TRUE(Session(jobs[indices[i]], context).compute_outputs() == expected[i]) << jobs[indices[i]].name;
      EXPECT_FALSE(context.properties().empty());
    }
  });
}

TEST_P(ManyThreads, ShareAContext) {
  const Context& shared = context();
  run_jobs_concurrently(shared, SIZE_MAX, [&] { return shared; });
}

TEST_P(ManyThreads, HaveAContextEach) {
  const ContextOptions options = context_options(GetParam());
  run_jobs_concurrently(context(), 1, [&] { return get_value(Context::create(options)); });
}

TEST_P(ManyThreads, ShareOneFunction) {
  const std::vector<StressJob> jobs = make_all_jobs(get_parallel_shape(context().backend()));
  for (const std::size_t index : sample(jobs.size(), 6)) {
    Session session(jobs[index], context());
    const OutputBytes expected = session.compute_outputs();
    run_on_threads(3, [&](std::size_t) {
      for (int remaining = is_large_suite() ? 10 : 2; remaining > 0; --remaining) require(session.run());
      EXPECT_FALSE(session.function().describe().empty());
    });
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(std::ranges::equal(get_value(session.outputs()[i].map()).bytes(), expected[i])) << jobs[index].name;
    }
  }
}

TEST(AnyNumberOfThreads, GivesTheSameBits) {
  const std::vector<StressJob> jobs = make_all_jobs(get_parallel_shape(Backend::Cpu));
  std::vector<std::string> targets = cpu_targets();
  if (!is_large_suite()) targets.resize(1);
  for (const std::string& target : targets) {
    std::vector<Context> contexts;
    for (const int threads : {2, 3, 5, 8})
      contexts.push_back(get_value(Context::create({Backend::Cpu, threads, target})));
    for (const std::size_t index : sample(jobs.size(), 4)) {
      const OutputBytes expected = Session(jobs[index], *shared_context(target)).compute_outputs();
      for (const Context& context : contexts) {
        EXPECT_TRUE(Session(jobs[index], context).compute_outputs() == expected)
            << jobs[index].name << " on " << target;
      }
    }
  }
}

// The other tests would still pass if the jobs stopped selecting these kernels.
TEST(AnyNumberOfThreads, CoversWinogradAndFusedConvolution) {
  const std::vector<StressJob> jobs = make_function_jobs(get_parallel_shape(Backend::Cpu));
  const std::string kernels = Session(jobs.back(), *shared_context("threads")).function().describe();
  for (const char* kernel : {"winograd", "direct + depthwise + direct", "softmax"}) {
    EXPECT_NE(kernels.find(kernel), std::string::npos) << kernels;
  }
}

}  // namespace
}  // namespace tarn::test

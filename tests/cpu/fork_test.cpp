#include "runtime/fork.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <latch>
#include <mutex>
#include <optional>
#include <thread>

#include "tarn/tarn.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

// Runs `body` in a forked child, and asserts that it returns true. SIGALRM ends a child that hangs.
testing::AssertionResult passes_in_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    constexpr unsigned kTimeoutSeconds = 60;
    alarm(kTimeoutSeconds);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  if (child > 0 && waitpid(child, &status, 0) == child && status == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the child's wait status is " << status;
}

// A ReLU that is large enough to use every thread.
class ReluWorkload {
 public:
  static constexpr std::int64_t kElementCount = 1 << 19;

  ReluWorkload() : context_(get_value(Context::create({.threads = 3}))) {
    const TensorInfo info{.shape = {kElementCount}};
    input_ = Tensor(context_, info);
    output_ = Tensor(context_, info);
    require(input_.allocate());
    require(output_.allocate());
    require(layer_.configure(input_, output_, Activation::relu()));
  }

  Status run() { return layer_.run(); }

  bool computes_correctly() {
    std::vector<float> values(kElementCount, 7);
    if (!input_.write(values).ok() || !run().ok()) return false;
    values.assign(kElementCount, 0);
    return output_.read(values).ok() && std::ranges::count(values, 7) == kElementCount;
  }

 private:
  Context context_;
  Tensor input_;
  Tensor output_;
  ActivationLayer layer_;
};

TEST(Fork, ChildRunsAndDestroysAnInheritedContext) {
  std::optional<ReluWorkload> workload(std::in_place);
  ASSERT_OK(workload->run());
  // Idle workers end up waiting on condition variables.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_TRUE(passes_in_child([&] {
    const bool is_correct = workload->computes_correctly();
    workload.reset();
    return is_correct;
  }));
  EXPECT_TRUE(workload->computes_correctly());
}

TEST(Fork, ChildRunsAFunctionThatAnotherThreadWasRunning) {
  ReluWorkload workload;
  std::atomic<bool> should_stop = false;
  std::latch has_run(1);
  std::thread runner([&] {
    EXPECT_OK(workload.run());
    has_run.count_down();
    while (!should_stop) EXPECT_OK(workload.run());
  });
  has_run.wait();
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(passes_in_child([&] { return workload.computes_correctly(); }));
  should_stop = true;
  runner.join();
}

TEST(Fork, ChildAndGrandchildLockAMutexThatWasHeldAtTheFork) {
  ForkSafeMutex mutex;
  const std::scoped_lock lock(mutex);
  EXPECT_TRUE(passes_in_child([&] {
    mutex.lock();
    return static_cast<bool>(passes_in_child([&] {
      mutex.lock();
      return true;
    }));
  }));
}

TEST(Fork, ForkSafeMutexExcludesOtherThreads) {
  constexpr int kIncrementCount = 20000;
  ForkSafeMutex mutex;
  int counter = 0;
  const auto increment = [&] {
    for (int i = 0; i < kIncrementCount; ++i) {
      const std::scoped_lock lock(mutex);
      const int old_value = counter;
      if (i % 1000 == 0) std::this_thread::yield();
      counter = old_value + 1;
    }
  };
  std::array threads{std::thread(increment), std::thread(increment), std::thread(increment)};
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(counter, 3 * kIncrementCount);
}

}  // namespace
}  // namespace tarn::test

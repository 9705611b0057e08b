#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <latch>
#include <mutex>
#include <set>
#include <thread>

#include "runtime/cpu/cores.h"
#include "runtime/device.h"
#include "runtime/scheduler/cpu_slicing.h"
#include "tests/support/allocations.h"
#include "tests/support/random.h"

namespace tarn::test {
namespace {

constexpr double kHighCost = 1e9;

struct Slice {
  Index begin = 0;
  Index end = 0;
  std::byte* output = nullptr;
  std::byte* scratch = nullptr;
  std::thread::id thread{};
};

using Observer = std::function<void(const Slice&)>;

class ProbeKernel final : public CpuKernel {
 public:
  ProbeKernel(const WorkRange& range, Observer observer) : range_(range), observer_(std::move(observer)) {}

  [[nodiscard]] WorkRange get_work_range() const override { return range_; }
  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* scratch) const noexcept override {
    observer_({begin, end, arguments.outputs[0], scratch, std::this_thread::get_id()});
  }

 private:
  WorkRange range_;
  Observer observer_;
};

// A scheduled plan of probe kernels. Their output starts `offset` bytes past a cache line, and is never accessed.
class ProbePlan {
 public:
  static constexpr Index kTemporaryBytes = 1024;

  ProbePlan(Device& device, const WorkRange& range, const std::vector<Observer>& observers, Index offset = 0)
      : plan_(device.target()), output_(device.allocate(kCacheLine)) {
    plan_.temporary({.shape = {kTemporaryBytes}, .type = DataType::QU8});
    const Operand output{1, {.shape = {1}, .type = DataType::QU8, .offset = offset}};
    for (const Observer& observer : observers) {
      plan_.add("probe", std::make_unique<ProbeKernel>(range, observer), {}, {output});
    }
    schedule_ = device.schedule(plan_);
    workspace_ = device.allocate(schedule_->workspace_bytes());
  }

  void run() { schedule_->run(std::array<const Memory*, 2>{&workspace_, &output_}); }
  [[nodiscard]] std::span<std::byte> workspace() const { return {workspace_.host, schedule_->workspace_bytes()}; }

 private:
  Plan plan_;
  Memory output_;
  Memory workspace_;
  std::unique_ptr<Schedule> schedule_;
};

// Records slices. Each thread's first slice waits until `thread_count` threads have arrived, so that all take part.
class Recorder {
 public:
  explicit Recorder(int thread_count = 0) : arrivals_(thread_count), waits_(thread_count > 0) {}

  Observer observer() {
    return [this](const Slice& slice) {
      std::unique_lock lock(mutex_);
      const bool first = std::ranges::count(slices_, slice.thread, &Slice::thread) == 0;
      slices_.push_back(slice);
      lock.unlock();
      if (first && waits_) arrivals_.arrive_and_wait();
    };
  }
  // The slices are in the order in which they started.
  [[nodiscard]] const std::vector<Slice>& slices() const { return slices_; }

 private:
  std::mutex mutex_;
  std::vector<Slice> slices_;
  std::latch arrivals_;
  bool waits_;
};

testing::AssertionResult covers_exactly_once(std::vector<Slice> slices, const WorkRange& range) {
  std::ranges::sort(slices, {}, &Slice::begin);
  Index next = 0;
  for (const Slice& slice : slices) {
    if (slice.begin != next || slice.end <= slice.begin || slice.begin % range.step != 0) {
      return testing::AssertionFailure() << "slice " << slice.begin << " to " << slice.end << " follows " << next;
    }
    next = slice.end;
  }
  if (next != range.item_count) return testing::AssertionFailure() << next << " of " << range.item_count << " items";
  return testing::AssertionSuccess();
}

TEST(CpuScheduler, SlicesCoverTheRangeOnceAndStartOnSteps) {
  RandomGenerator random(1);
  for (const int thread_count : {1, 2, 3, 8}) {
    const auto device = create_cpu_device({.threads = thread_count});
    for (int i = 0; i < 300; ++i) {
      const WorkRange range{.item_count = static_cast<Index>(random.size(1, 1 << 24) - 1),
                            .step = static_cast<Index>(random.size(1, 300)),
                            .item_bytes = static_cast<Index>(random.size(1, 100) - 1),
                            .estimated_cost = static_cast<double>(random.size(1 << 14, 1 << 30))};
      Recorder recorder;
      ProbePlan(*device, range, {recorder.observer()}, static_cast<Index>(random.integer(0, 63))).run();
      ASSERT_TRUE(covers_exactly_once(recorder.slices(), range)) << thread_count << " threads, case " << i;
    }
  }
}

TEST(CpuScheduler, SlicesStartOnCacheLinesOfTheOutputAddress) {
  const auto device = create_cpu_device({.threads = 3});
  for (const auto& [step, item_bytes] : {std::pair{1, 1}, {1, 4}, {3, 4}, {5, 12}, {1, 196}}) {
    for (Index offset = 0; offset < kCacheLine; offset += 4) {
      Recorder recorder;
      const WorkRange range{.item_count = 10007, .step = step, .item_bytes = item_bytes, .estimated_cost = kHighCost};
      ProbePlan(*device, range, {recorder.observer()}, offset).run();
      ASSERT_GT(recorder.slices().size(), 3U);
      for (const Slice& slice : recorder.slices()) {
        const std::uintptr_t start = reinterpret_cast<std::uintptr_t>(slice.output) + (slice.begin * item_bytes);
        ASSERT_TRUE(slice.begin == 0 || start % kCacheLine == 0) << item_bytes << "-byte items at " << offset;
      }
    }
  }
}

TEST(CpuScheduler, FewLargeItemsAreDividedEvenlyWithoutAlignment) {
  const Slicing slicing({.item_count = 4, .item_bytes = 100001, .estimated_cost = kHighCost}, 4, 0);
  ASSERT_EQ(slicing.chunk_count(), 4);
  for (int chunk = 0; chunk <= 4; ++chunk) EXPECT_EQ(slicing.get_start(chunk), chunk);
}

TEST(CpuScheduler, ASmallJobIsOneSliceOnTheCallersThread) {
  const auto device = create_cpu_device({.threads = 4});
  Recorder recorder;
  ProbePlan(*device, {.item_count = 4096, .estimated_cost = 32768}, {recorder.observer()}).run();
  ASSERT_EQ(recorder.slices().size(), 1U);
  EXPECT_EQ(recorder.slices()[0].thread, std::this_thread::get_id());
}

TEST(CpuScheduler, AStreamOfShortJobsWakesTheWorkers) {
  const auto device = create_cpu_device({.threads = 2});
  WorkRange range{.item_count = 64, .estimated_cost = 1024};
  while (get_worker_count(range, 2) == 1) range.estimated_cost *= 2;
  ASSERT_FALSE(is_long_job(range));
  std::atomic<bool> has_worker_run = false;
  const Observer record_worker = [&, caller = std::this_thread::get_id()](const Slice& slice) {
    if (slice.thread != caller) has_worker_run = true;
    std::this_thread::yield();
  };
  ProbePlan probe_plan(*device, range, {record_worker});
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  for (int run = 0; run < 10'000'000 && !has_worker_run; ++run) probe_plan.run();
  EXPECT_TRUE(has_worker_run);
}

TEST(CpuScheduler, EachWorkerHasItsOwnScratchAfterThePlansWorkspace) {
  const auto device = create_cpu_device({.threads = 4});
  Recorder recorder(4);
  const WorkRange range{.item_count = 1000, .estimated_cost = kHighCost, .scratch_bytes = 100};
  ProbePlan probe_plan(*device, range, {recorder.observer()});
  probe_plan.run();
  std::set<std::pair<std::byte*, std::thread::id>> owners;
  for (const Slice& slice : recorder.slices()) owners.emplace(slice.scratch, slice.thread);
  ASSERT_EQ(owners.size(), 4U);
  std::byte* next_free = probe_plan.workspace().data() + ProbePlan::kTemporaryBytes;
  for (const auto& [scratch, thread] : owners) {
    EXPECT_GE(scratch, next_free);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(scratch) % kCacheLine, 0U);
    next_free = scratch + range.scratch_bytes;
  }
  EXPECT_LE(next_free, probe_plan.workspace().data() + probe_plan.workspace().size());
}

TEST(CpuScheduler, WorkersWakeAndStartOnTheSameChunkEachRun) {
  const auto device = create_cpu_device({.threads = 3});
  std::set<std::pair<Index, std::thread::id>> starts;
  for (int run = 0; run < 5; ++run) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2 * run));
    Recorder recorder(3);
    ProbePlan(*device, {.item_count = 960, .estimated_cost = kHighCost}, {recorder.observer()}).run();
    for (int i = 0; i < 3; ++i) starts.emplace(recorder.slices()[i].begin, recorder.slices()[i].thread);
  }
  ASSERT_EQ(starts.size(), 3U);
  EXPECT_EQ(*starts.begin(), std::pair(Index{0}, std::this_thread::get_id()));
  EXPECT_EQ(starts.rbegin()->first, 640);
}

TEST(CpuScheduler, OtherWorkersStealFromASlowWorker) {
  const auto device = create_cpu_device({.threads = 2});
  constexpr Index kItemCount = 1024;
  std::latch done(kItemCount);
  std::atomic<Index> caller_item_count = 0;
  const Observer stall_the_caller = [&, caller = std::this_thread::get_id()](const Slice& slice) {
    done.count_down(slice.end - slice.begin);
    if (slice.thread != caller) return;
    caller_item_count += slice.end - slice.begin;
    done.wait();
  };
  ProbePlan(*device, {.item_count = kItemCount, .estimated_cost = kHighCost}, {stall_the_caller}).run();
  EXPECT_LT(caller_item_count, kItemCount / 4);
}

TEST(CpuScheduler, WorkersRunOnTheNamedCores) {
  const int core = sched_getcpu();
  const auto device = create_cpu_device({.threads = 2, .cores = {core}});
  Recorder recorder(2);
  std::atomic<int> misplaced_count = 0;
  const Observer check = [&, record = recorder.observer(), caller = std::this_thread::get_id()](const Slice& slice) {
    record(slice);
    cpu_set_t mask;
    sched_getaffinity(0, sizeof(mask), &mask);
    if (slice.thread != caller && (CPU_COUNT(&mask) != 1 || !CPU_ISSET(core, &mask))) ++misplaced_count;
  };
  ProbePlan(*device, {.item_count = 64, .estimated_cost = kHighCost}, {check}).run();
  EXPECT_EQ(misplaced_count, 0);
}

// Sets the affinity of every thread, as a cpuset change does.
void set_process_affinity(const CoreSet& cores) {
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    set_affinity(std::stoi(task.path().filename()), cores);
  }
}

class CpuAffinityTest : public testing::Test {
 protected:
  void SetUp() override {
    one_core_.set(sched_getcpu());
    if (all_cores_.count() < 2) GTEST_SKIP() << "the process may use only one core";
  }
  void TearDown() override { set_process_affinity(all_cores_); }

  // Runs jobs on a two-thread device until its worker has the `expected` affinity. Returns false on timeout.
  static bool wait_until_worker_has(Device& device, const CoreSet& expected) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    std::atomic<bool> is_expected = false;
    const Observer check = [&, caller = std::this_thread::get_id()](const Slice& slice) {
      if (slice.thread != caller && get_affinity(gettid()) == expected) is_expected = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    };
    ProbePlan probe_plan(device, {.item_count = 64, .estimated_cost = kHighCost}, {check});
    while (!is_expected && std::chrono::steady_clock::now() < deadline) probe_plan.run();
    return is_expected;
  }

  [[nodiscard]] const CoreSet& all_cores() const { return all_cores_; }
  [[nodiscard]] const CoreSet& one_core() const { return one_core_; }

 private:
  CoreSet all_cores_ = get_allowed_cores();
  CoreSet one_core_;
};

TEST_F(CpuAffinityTest, WorkersReturnToTheirCoresAfterTheSystemResetsThem) {
  const auto device = create_cpu_device({.threads = 2, .cores = {std::stoi(describe_cores(one_core()))}});
  set_process_affinity(all_cores());
  EXPECT_TRUE(wait_until_worker_has(*device, one_core()));
}

TEST_F(CpuAffinityTest, WorkersMoveToCoresThatBecomeAllowed) {
  const CoreSet expected = CorePolicy({.threads = 2}, all_cores()).place_threads(all_cores()).cores;
  set_process_affinity(one_core());
  const auto device = create_cpu_device({.threads = 2});
  EXPECT_TRUE(wait_until_worker_has(*device, one_core()));
  set_affinity(getpid(), all_cores());
  EXPECT_TRUE(wait_until_worker_has(*device, expected));
}

TEST_F(CpuAffinityTest, ThreadCountFollowsTheProcessButNotTheMainThreadAlone) {
  const auto device = create_cpu_device({});
  const auto get_thread_count = [&] {
    const std::vector<DeviceProperty> properties = device->properties();
    return std::ranges::find(properties, "threads", &DeviceProperty::name)->value;
  };
  const std::string original_count = get_thread_count();
  set_affinity(getpid(), one_core());
  EXPECT_EQ(get_thread_count(), original_count);
  set_process_affinity(one_core());
  EXPECT_EQ(get_thread_count(), "1");
  set_process_affinity(all_cores());
  EXPECT_EQ(get_thread_count(), original_count);
}

// The second step reads what other threads wrote in the first, so a step that ends early or a lost slice is detected.
TEST(CpuScheduler, ConcurrentCallersShareOneDevice) {
  const auto device = create_cpu_device({.threads = 3});
  const int runs = sampling() ? 200 : 2000;
  const auto call = [&] {
    std::vector<int> first(96);
    std::vector<int> second(96);
    const Observer count = [&](const Slice& slice) {
      for (Index i = slice.begin; i < slice.end; ++i) ++first[i];
    };
    const Observer mirror = [&](const Slice& slice) {
      for (Index i = slice.begin; i < slice.end; ++i) second[i] = first[95 - i];
    };
    ProbePlan probe_plan(*device, {.item_count = 96, .estimated_cost = kHighCost}, {count, mirror});
    for (int run = 1; run <= runs; ++run) {
      probe_plan.run();
      ASSERT_EQ(std::ranges::count(second, run), 96);
    }
  };
  std::thread one(call);
  std::thread another(call);
  call();
  one.join();
  another.join();
}

TEST(CpuScheduler, RunAllocatesNothing) {
  const auto device = create_cpu_device({.threads = 3});
  ProbePlan probe_plan(*device, {.item_count = 1000, .estimated_cost = kHighCost, .scratch_bytes = 8},
                       {[](const Slice&) {}});
  const std::size_t before = allocation_count();
  for (int run = 0; run < 100; ++run) probe_plan.run();
  EXPECT_EQ(allocation_count(), before);
}

}  // namespace
}  // namespace tarn::test

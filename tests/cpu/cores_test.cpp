#include "runtime/cpu/cores.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "core/error.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

constexpr const char* kCapacity = "cpu_capacity";
constexpr const char* kFrequency = "cpufreq/cpuinfo_max_freq";

using CoreList = std::vector<int>;

CoreSet make_core_set(const CoreList& list) {
  CoreSet cores;
  for (const int core : list) cores.set(core);
  return cores;
}

std::string describe_placement(const CorePolicy& policy, const CoreList& allowed) {
  const ThreadPlacement placement = policy.place_threads(make_core_set(allowed));
  return std::to_string(placement.thread_count) + " on " + describe_cores(placement.cores);
}

// A fake /sys/devices/system/cpu.
class CorePolicyTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  // Writes one value for each core. An empty value omits the file, as for an offline core.
  void write(const char* file, const std::vector<std::string>& values) {
    all_cores_.resize(values.size());
    std::iota(all_cores_.begin(), all_cores_.end(), 0);
    for (const int core : all_cores_) {
      const std::filesystem::path path = root_ + "/cpu" + std::to_string(core) + "/" + file;
      std::filesystem::create_directories(path.parent_path());
      if (!values[core].empty()) std::ofstream(path) << values[core] << '\n';
    }
  }

  [[nodiscard]] CorePolicy make_policy(const ContextOptions& options, const CoreList& allowed) const {
    return {options, make_core_set(allowed), root_};
  }

  [[nodiscard]] std::string describe_choice(const ContextOptions& options = {}, CoreList allowed = {}) const {
    if (allowed.empty()) allowed = all_cores_;
    return describe_placement(make_policy(options, allowed), allowed);
  }

  void write_rk3588() { write(kCapacity, {"414", "414", "414", "414", "1024", "1024", "1002", "1002"}); }

 private:
  std::string root_ = testing::TempDir() + "tarn-sysfs-XXXXXX";
  CoreList all_cores_;
};

TEST_F(CorePolicyTest, Rk3399) {
  write(kFrequency, {"1416000", "1416000", "1416000", "1416000", "1800000", "1800000"});
  EXPECT_EQ(describe_choice(), "2 on 4-5");
  write(kCapacity, {"381", "381", "381", "381", "1024", "1024"});
  EXPECT_EQ(describe_choice(), "2 on 4-5");
}

TEST_F(CorePolicyTest, Rk3588HasTwoBigClustersOfSlightlyDifferentSpeeds) {
  write(kFrequency, {"1800000", "1800000", "1800000", "1800000", "2352000", "2352000", "2256000", "2256000"});
  EXPECT_EQ(describe_choice(), "4 on 4-7");
  write_rk3588();
  EXPECT_EQ(describe_choice(), "4 on 4-7");
}

TEST_F(CorePolicyTest, APhonesMiddleClusterIsBig) {
  write(kFrequency, {"1803000", "1803000", "1803000", "1803000", "2253000", "2253000", "2802000", "2802000"});
  EXPECT_EQ(describe_choice(), "4 on 4-7");
  write(kCapacity, {"160", "160", "160", "160", "498", "498", "1024", "1024"});
  EXPECT_EQ(describe_choice(), "4 on 4-7");
  EXPECT_EQ(describe_choice({}, {4, 5, 6, 7}), "4 on 4-7");
}

TEST_F(CorePolicyTest, CapacityDistinguishesCoresWithOneFrequency) {
  write(kFrequency, {"2000000", "2000000", "2000000", "2000000"});
  EXPECT_EQ(describe_choice(), "4 on 0-3");
  write(kCapacity, {"1024", "400", "1024", "400"});
  EXPECT_EQ(describe_choice(), "2 on 0, 2");
}

TEST_F(CorePolicyTest, CoresOfNearlyOneSpeedAreAllBig) {
  write(kFrequency, {"4900000", "4700000", "5100000", "4700000"});
  EXPECT_EQ(describe_choice(), "4 on 0-3");
}

TEST_F(CorePolicyTest, UsesOnlyAllowedCores) {
  write_rk3588();
  EXPECT_EQ(describe_choice({}, {0, 1, 2, 3, 6}), "1 on 6");
  EXPECT_EQ(describe_choice({}, {0, 1, 2}), "3 on 0-2");
}

TEST_F(CorePolicyTest, MoreThreadsThanBigCoresMayUseThemAll) {
  write_rk3588();
  EXPECT_EQ(describe_choice({.threads = 2}), "2 on 4-7");
  EXPECT_EQ(describe_choice({.threads = 5}), "5 on 0-7");
}

TEST_F(CorePolicyTest, HardwareThreadsOfOneCoreCountOnce) {
  write("topology/thread_siblings_list", {"0,2", "1,3", "0,2", "1,3", "4-5", "4-5"});
  EXPECT_EQ(describe_choice(), "3 on 0-5");
  EXPECT_EQ(describe_choice({}, {2, 3}), "2 on 2-3");
}

TEST_F(CorePolicyTest, IgnoresMissingAndUnreadableFiles) {
  EXPECT_EQ(describe_choice({}, {0, 1, 2}), "3 on 0-2");
  write(kFrequency, {"1400000", "", "<unknown>", "2000000"});
  EXPECT_EQ(describe_choice({}, {0, 3}), "1 on 3");
}

TEST_F(CorePolicyTest, APoolCreatedInTheBackgroundUsesTheBigCoresInTheForeground) {
  write_rk3588();
  const CorePolicy policy = make_policy({}, {0, 1});
  EXPECT_EQ(policy.pool_size(), 4);
  EXPECT_EQ(describe_placement(policy, {0, 1}), "2 on 0-1");
  EXPECT_EQ(describe_placement(policy, {0, 1, 2, 3, 4, 5, 6, 7}), "4 on 4-7");
  EXPECT_EQ(describe_placement(make_policy({.cores = {5, 6}}, {4, 5, 6}), {0, 1, 2}), "2 on 0-2");
}

TEST_F(CorePolicyTest, APoolOnAServerIsSizedForTheAllowedCores) {
  write(kCapacity, std::vector<std::string>(64, "1024"));
  EXPECT_EQ(make_policy({}, {8, 9}).pool_size(), 2);
}

TEST_F(CorePolicyTest, TheAppMayNameItsCores) {
  write_rk3588();
  EXPECT_EQ(describe_choice({.cores = {3, 0, 1, 0}}), "3 on 0-1, 3");
  EXPECT_EQ(describe_choice({.threads = 2, .cores = {5, 6, 7}}), "2 on 5-7");
  EXPECT_FAILS(InvalidArgument, "cores names 8, but the process may use only 0-7",
               catch_as_status("Context", [&] { return describe_choice({.cores = {7, 8}}); }));
}

}  // namespace
}  // namespace tarn::test

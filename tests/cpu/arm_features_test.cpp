#include "runtime/cpu/arm_features.h"

#include <gtest/gtest.h>

#include <sstream>

#include "core/format.h"
#include "runtime/cpu/cpu_targets.h"

namespace tarn::test {
namespace {

// Four cores with one MIDR.
struct Cluster {
  int implementer;
  int variant;
  int part;
};

constexpr Cluster kA53{0x41, 0, 0xD03};
constexpr Cluster kA55R0{0x41, 0, 0xD05};
constexpr Cluster kA55R1{0x41, 1, 0xD05};
constexpr Cluster kA75R1{0x41, 1, 0xD0A};
constexpr Cluster kA76{0x41, 4, 0xD0B};
constexpr Cluster kA710{0x41, 2, 0xD47};
constexpr Cluster kM3{0x53, 1, 0x002};

// Returns the features of an eight-core system whose /proc/cpuinfo lists `online_clusters`.
std::string detect_features(CpuFeatures reported, std::initializer_list<Cluster> online_clusters) {
  std::stringstream cpuinfo;
  int core = 0;
  for (const auto& [implementer, variant, part] : online_clusters) {
    for (int i = 0; i < 4; ++i) {
      cpuinfo << tarn::format(
          "processor\t: {}\nFeatures\t: fp asimd\nCPU implementer\t: {:#x}\nCPU architecture: 8\n"
          "CPU variant\t: {:#x}\nCPU part\t: {:#05x}\nCPU revision\t: 1\n\n",
          core++, implementer, variant, part);
    }
  }
  return describe_features(correct_arm_features(reported, cpuinfo, 8));
}

TEST(ArmFeatures, Exynos9810HasNoFp16WhateverItsKernelReports) {
  for (const CpuFeatures reported : {CpuFeatures{}, CpuFeatures{CpuFeature::Fp16}}) {
    EXPECT_EQ(detect_features(reported, {kA55R0, kM3}), "none");
    EXPECT_EQ(detect_features(reported, {kA55R0}), "none") << "with its big cores offline";
  }
}

TEST(ArmFeatures, AddsWhatAnOldKernelOmitsIfEveryCoreHasIt) {
  EXPECT_EQ(detect_features({}, {kA55R1, kA76}), "fp16, dotprod");
  EXPECT_EQ(detect_features({}, {kA55R0, kA76}), "fp16");
  EXPECT_EQ(detect_features({}, {kA55R1, kA75R1}), "fp16");
  EXPECT_EQ(detect_features({}, {{0x51, 7, 0x803}, {0x51, 6, 0x802}}), "fp16") << "Snapdragon 845";
  EXPECT_EQ(detect_features({}, {kA53, kA76}), "none");
  EXPECT_EQ(detect_features({}, {kA55R1}), "none") << "with four cores offline";
}

TEST(ArmFeatures, TrustsTheKernelAboutUnknownCores) {
  const CpuFeatures reported{CpuFeature::Fp16, CpuFeature::DotProd, CpuFeature::I8mm};
  EXPECT_EQ(detect_features(reported, {kA710, kA710}), "fp16, dotprod, i8mm");
  EXPECT_EQ(detect_features(reported, {kA710}), "fp16, dotprod, i8mm");
  EXPECT_EQ(detect_features(reported, {}), "fp16, dotprod, i8mm");
  std::istringstream malformed("CPU part\t: 0xd05\n\nCPU implementer\nCPU variant :\n:");
  EXPECT_EQ(correct_arm_features(reported, malformed, 1), reported);
}

}  // namespace
}  // namespace tarn::test

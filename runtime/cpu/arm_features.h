#pragma once

#include <istream>

#include "core/isa.h"

namespace tarn {

// Returns the features that every core of an AArch64 system has. `reported` comes from AT_HWCAP, which some kernels get
// wrong, so the core models in /proc/cpuinfo override it. `core_count` includes offline cores, which that file omits.
CpuFeatures correct_arm_features(CpuFeatures reported, std::istream& cpuinfo, long core_count);

}  // namespace tarn

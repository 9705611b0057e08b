#pragma once

#include <string>
#include <string_view>

#include "core/isa.h"

namespace tarn {

// A named preset: a base instruction set and the features that kernels may use with it.
struct CpuTarget {
  std::string_view name;
  Isa isa;
  CpuFeatures features{};
};

// Returns the target called `name`, or else the one in TARN_ISA, or else the fastest. Throws if this CPU cannot run it.
CpuTarget select_cpu_target(const std::string& name);

// Returns a list such as "fp16, dotprod", or "none".
std::string describe_features(CpuFeatures features);

}  // namespace tarn

#pragma once

#include "benchmarks/common/case.h"

namespace tarn::bench {

// 1x8x8x8 layers, where the cost of a call shows.
std::vector<Case> tiny_cases();

// The rest of the pooling family.
std::vector<Case> variant_cases();

// Random realistic shapes, the same for one seed on every system.
std::vector<Case> sweep_cases(std::uint64_t seed, int count);

}  // namespace tarn::bench

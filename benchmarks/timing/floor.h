#pragma once

#include "benchmarks/timing/loops.h"
#include "benchmarks/timing/workload.h"

namespace tarn::bench {

// Returns the variants of the floor loop. With several threads each takes a fixed, equal part. They are not Tarn's
// threads, so the comparison covers Tarn's scheduler too.
std::vector<Variant> make_floor_variants(const Loops& loops, const Workload& workload, int threads);

}  // namespace tarn::bench

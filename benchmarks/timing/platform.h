#pragma once

// From host/, which has the peers and Google Benchmark, or from device/, which needs only Tarn.

#include "benchmarks/timing/comparison.h"
#include "benchmarks/timing/report.h"

namespace tarn::bench {

// Removes the options that the runner knows.
void take_runner_options(int& argc, char** argv);

// Adds the peers, on one thread and restricted to `isa` where they support that.
void add_peers(Isa isa, Setup& setup);

void run_comparisons(const Setup& setup, const std::vector<Case>& cases, Report& report);

}  // namespace tarn::bench

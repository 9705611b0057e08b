#include "benchmarks/timing/platform.h"

namespace tarn::bench {

void take_runner_options(int& /*argc*/, char** /*argv*/) {}

void add_peers(Isa /*isa*/, Setup& /*setup*/) {}

void run_comparisons(const Setup& setup, const std::vector<Case>& cases, Report& report) {
  for (const Case& test_case : cases) {
    Comparison comparison(setup, test_case);
    for (int round = 0; round < setup.rounds; ++round) comparison.run_round();
    report.add(comparison.get_result());
  }
}

}  // namespace tarn::bench

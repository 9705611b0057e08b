#include "benchmarks/timing/platform.h"

#include <benchmark/benchmark.h>

#include "benchmarks/common/status.h"
#include "benchmarks/timing/host/peers.h"
#include "core/error.h"
#include "tarn/tensor_shift.h"

namespace tarn::bench {
namespace {

// This XNNPACK cannot transpose and oneDNN is slow at it in narrow types, so both may borrow Tarn's.
Run shift_transposed(const Context& context, const Transposition& matrices) {
  const TensorInfo from{{matrices.count, matrices.rows, matrices.columns}, matrices.type};
  TensorInfo to = from;
  to.strides = {matrices.rows * matrices.columns, 1, matrices.rows};
  const Tensor input(context, from);
  const Tensor output(context, to);
  const auto shift = std::make_shared<TensorShift>();
  throw_if_failed(input.import_memory(std::span(matrices.input, from.bytes())));
  throw_if_failed(output.import_memory(std::span(matrices.output, from.bytes())));
  throw_if_failed(shift->configure(input, output));
  return [shift] { throw_if_failed(shift->run()); };
}

// An iteration is a round. Its time is that of one call to Tarn, and the counters are every implementation's medians.
void run_comparison(benchmark::State& state, const Setup& setup, const Case& test_case, Report& report) {
  Comparison comparison(setup, test_case);
  while (state.KeepRunning()) state.SetIterationTime(comparison.run_round());
  const ComparisonResult result = comparison.get_result();
  std::vector<Timing> timings = result.peers;
  timings.insert(timings.end(), {result.tarn, result.floor, result.tarn_one_thread, result.floor_one_thread});
  for (const Timing& timing : timings) {
    if (timing.seconds > 0) state.counters["us: " + timing.implementation] = timing.seconds * 1e6;
  }
  state.SetLabel(result.tarn.variant);
  if (!result.error.empty()) state.SkipWithError(result.error.c_str());
  report.add(result);
}

// Report writes to the terminal. --benchmark_out still writes Google Benchmark's own formats.
class SilentReporter final : public benchmark::BenchmarkReporter {
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

}  // namespace

void take_runner_options(int& argc, char** argv) { benchmark::Initialize(&argc, argv); }

void add_peers(Isa isa, Setup& setup) {
  setup.peers = {onednn(isa), xnnpack()};
  setup.conversions = {{onednn_transposer(), {"shifted", std::bind_front(shift_transposed, setup.context)}},
                       setup.loops.widen_halves,
                       setup.loops.narrow_floats};
}

void run_comparisons(const Setup& setup, const std::vector<Case>& cases, Report& report) {
  for (const Case& test_case : cases) {
    const auto run = [&](benchmark::State& state) { run_comparison(state, setup, test_case, report); };
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it.
    benchmark::RegisterBenchmark(test_case.name().c_str(), run)
        ->Iterations(setup.rounds)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }
  SilentReporter silent;
  benchmark::RunSpecifiedBenchmarks(&silent);
}

}  // namespace tarn::bench

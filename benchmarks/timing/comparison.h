#pragma once

#include <optional>

#include "benchmarks/timing/loops.h"
#include "benchmarks/timing/workload.h"

namespace tarn::bench {

// The settings that are common to all cases.
struct Setup {
  Context context;
  int threads = 1;
  // With several threads, this context runs Tarn on one, for comparison.
  std::optional<Context> one_thread{};
  Loops loops{};
  std::vector<Peer> peers{};
  Conversions conversions{};
  int rounds = 1;
  // How long each implementation runs in a round, if one call is no longer.
  double round_seconds = 0;
};

struct Timing {
  std::string implementation{};
  std::string variant{};
  // The median over the rounds of the time of one call.
  double seconds = 0;
};

struct ComparisonResult {
  Case test_case{};
  Timing tarn{};
  Timing floor{};
  // The peers that have a variant with a correct result, fastest first.
  std::vector<Timing> peers{};
  Timing tarn_one_thread{};
  Timing floor_one_thread{};
  // This is empty unless Tarn failed the case, in which case it is not timed.
  std::string error{};
};

// Times Tarn, the floor and the peers on one case. Their rounds are interleaved, so that noise affects all equally.
class Comparison {
 public:
  // Checks each implementation's result, and finds its most promising variants.
  Comparison(const Setup& setup, const Case& test_case);

  // Returns the seconds of one call to Tarn.
  double run_round();
  [[nodiscard]] ComparisonResult get_result() const;

 private:
  struct Entry {
    std::string implementation;
    Variant variant;
    int calls;
    std::vector<double> samples{};
  };

  void add_tarn(const std::string& implementation, const Context& context);
  void add_fastest(const std::string& implementation, const std::vector<Variant>& variants, bool check);
  [[nodiscard]] Timing get_timing(const std::string& implementation) const;

  const Setup* setup_;
  Case case_;
  Workload workload_;
  VariantFinder finder_;
  std::vector<Entry> entries_;
  std::string error_;
};

}  // namespace tarn::bench

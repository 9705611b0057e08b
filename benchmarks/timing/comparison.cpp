#include "benchmarks/timing/comparison.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "benchmarks/timing/floor.h"

namespace tarn::bench {
namespace {

constexpr const char* kTarn = "Tarn";
constexpr const char* kFloor = "floor";
constexpr const char* kTarnAlone = "Tarn alone";
constexpr const char* kFloorAlone = "floor alone";

double seconds_per_call(const Run& run, int calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < calls; ++i) run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

int get_call_count(double budget, double seconds) { return static_cast<int>(std::clamp(budget / seconds, 1., 1e6)); }

// Returns a rough estimate of a variant's time. One that is much slower than `best` gets at most two calls.
double estimate(const Run& run, double best, double budget) {
  run();
  double seconds = seconds_per_call(run, 1);
  for (int i = 0; i < 3 && (seconds < 2 * best || seconds < budget / 16); ++i) {
    seconds = std::min(seconds, seconds_per_call(run, get_call_count(budget / 4, seconds)));
  }
  return seconds;
}

}  // namespace

Comparison::Comparison(const Setup& setup, const Case& test_case)
    : setup_(&setup), case_(test_case), workload_(test_case), finder_(setup.conversions) {
  add_tarn(kTarn, setup.context);
  add_fastest(kFloor, make_floor_variants(setup.loops, workload_, setup.threads), false);
  if (setup.one_thread) {
    add_tarn(kTarnAlone, *setup.one_thread);
    add_fastest(kFloorAlone, make_floor_variants(setup.loops, workload_, 1), false);
  }
  for (const Peer& peer : setup.peers)
    add_fastest(peer.name, finder_.find_variants(peer, test_case, workload_.addresses()), true);
}

void Comparison::add_tarn(const std::string& implementation, const Context& context) {
  try {
    const Variant variant = make_tarn_variant(context, case_, workload_.addresses());
    const std::string error = workload_.check_variant(variant, Strictness::Strict);
    if (!error.empty()) throw std::runtime_error(variant.name + ": " + error);
    add_fastest(implementation, {variant}, false);
  } catch (const std::runtime_error& error) {
    error_ = error.what();
  }
}

void Comparison::add_fastest(const std::string& implementation, const std::vector<Variant>& variants, bool check) {
  std::multimap<double, const Variant*> ranked;
  for (const Variant& variant : variants) {
    ranked.emplace(estimate(variant.run, ranked.empty() ? HUGE_VAL : ranked.begin()->first, setup_->round_seconds),
                   &variant);
  }
  // Estimates are rough, so a close runner-up is timed too.
  constexpr double kRunnerUpRatio = 1.25;
  std::optional<double> best_seconds;
  for (const auto& [seconds, variant] : ranked) {
    if (best_seconds && seconds > *best_seconds * kRunnerUpRatio) return;
    if (check && !workload_.check_variant(*variant, Strictness::Lenient).empty()) continue;
    constexpr int kWarmUpCalls = 25;
    seconds_per_call(variant->run, std::min(kWarmUpCalls, get_call_count(4 * setup_->round_seconds, seconds)));
    entries_.push_back({implementation, *variant, get_call_count(setup_->round_seconds, seconds)});
    if (best_seconds) return;
    best_seconds = seconds;
  }
}

double Comparison::run_round() {
  for (Entry& entry : entries_) {
    // Untimed calls warm the caches, and let this implementation's threads wake while the previous one's go to sleep.
    seconds_per_call(entry.variant.run, 1 + (entry.calls / 2));
    entry.samples.push_back(seconds_per_call(entry.variant.run, entry.calls));
  }
  return error_.empty() ? entries_.front().samples.back() : 0;
}

Timing Comparison::get_timing(const std::string& implementation) const {
  Timing best{.implementation = implementation};
  for (const Entry& entry : entries_) {
    if (entry.implementation != implementation) continue;
    std::vector<double> samples = entry.samples;
    std::ranges::sort(samples);
    const double median = samples[samples.size() / 2];
    if (best.seconds == 0 || median < best.seconds) best = {implementation, entry.variant.name, median};
  }
  return best;
}

ComparisonResult Comparison::get_result() const {
  ComparisonResult result{
      case_, get_timing(kTarn), get_timing(kFloor), {}, get_timing(kTarnAlone), get_timing(kFloorAlone), error_};
  for (const Peer& peer : setup_->peers) {
    if (const Timing timing = get_timing(peer.name); timing.seconds > 0) result.peers.push_back(timing);
  }
  std::ranges::sort(result.peers, {}, &Timing::seconds);
  return result;
}

}  // namespace tarn::bench

#include "benchmarks/timing/report.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "core/format.h"

namespace tarn::bench {
namespace {

constexpr double kMicro = 1e6;

void print(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

// A figure that was not measured comes out as 0, an infinity or NaN.
bool is_measured(double value) { return std::isnormal(value); }

// At least three digits, and no exponent.
std::string format_value(double value, const std::string& title) {
  const int decimals = value < 1 ? 3 : (value < 10 ? 2 : (value < 100 ? 1 : 0));
  return tarn::format(" {:>{}} |", is_measured(value) ? tarn::format("{:.{}f}", value, decimals) : "", title.size());
}

std::string format_rule(const std::string& title) { return tarn::format("{:->{}}|", ":", title.size() + 2); }

double best_peer(const ComparisonResult& result) { return result.peers.empty() ? 0 : result.peers.front().seconds; }
double over_floor(const ComparisonResult& result) { return result.tarn.seconds / result.floor.seconds; }
double tarn_gain(const ComparisonResult& result) { return result.tarn_one_thread.seconds / result.tarn.seconds; }
double floor_gain(const ComparisonResult& result) { return result.floor_one_thread.seconds / result.floor.seconds; }

std::vector<std::string> get_groups(const Case& test_case) {
  std::vector<std::string> groups{
      tarn::format("{} {}", to_string(test_case.input.layout), to_string(test_case.input.type)), "all"};
  // Here the peers are already close to the floor.
  if (groups[0] == "NHWC F32" && test_case.layer >= 1 && test_case.layer <= 12)
    groups.emplace_back("NHWC F32, first 12");
  return groups;
}

}  // namespace

Report::Report(const Setup& setup, const std::vector<Case>& cases, bool with_rows, bool with_worst)
    : with_peers_(!setup.peers.empty()), with_rows_(with_rows), with_worst_(with_worst) {
  for (const Case& test_case : cases) name_width_ = std::max(name_width_, test_case.name().size());
  columns_.push_back({"Tarn us", [](const ComparisonResult& o) { return o.tarn.seconds * kMicro; }});
  if (with_peers_) columns_.push_back({"peer us", [](const ComparisonResult& o) { return best_peer(o) * kMicro; }});
  columns_.push_back({"floor us", [](const ComparisonResult& o) { return o.floor.seconds * kMicro; }});
  if (with_peers_)
    columns_.push_back({"peer/Tarn", [](const ComparisonResult& o) { return best_peer(o) / o.tarn.seconds; }, 1});
  columns_.push_back({"Tarn/floor", over_floor, -1});
  if (setup.threads > 1) {
    columns_.push_back({"Tarn gain", tarn_gain, 1});
    columns_.push_back({"floor gain", floor_gain, 1});
    columns_.push_back({"gain share", [](const ComparisonResult& o) { return tarn_gain(o) / floor_gain(o); }, 1});
  } else if (cases.front().layer != 0) {
    columns_.push_back({"published/Tarn",
                        [](const ComparisonResult& o) { return o.test_case.published_peer_over_floor / over_floor(o); },
                        1});
  }

  std::string intro = "Tarn";
  for (const auto& [name, value] : setup.context.properties()) intro += tarn::format(", {} {}", name, value);
  for (const Peer& peer : setup.peers) intro += "; " + peer.name;
  print(tarn::format("{}. Medians of {} rounds.", intro, setup.rounds));
  if (with_rows_) print_header();
}

void Report::print_header() const {
  std::string titles = tarn::format("\n| {:<{}} |", "case", name_width_);
  std::string rules = tarn::format("|{:-<{}}|", "", name_width_ + 2);
  for (const Column& column : columns_) {
    titles += " " + column.title + " |";
    rules += format_rule(column.title);
  }
  print(titles + (with_peers_ ? " kernels | best peer |" : " kernels |"));
  print(rules + (with_peers_ ? "---|---|" : "---|"));
}

void Report::print_row(const ComparisonResult& result) const {
  std::string row = tarn::format("| {:<{}} |", result.test_case.name(), name_width_);
  for (const Column& column : columns_) row += format_value(column.value(result), column.title);
  row += " " + (result.error.empty() ? result.tarn.variant : "FAILED: " + result.error) + " |";
  if (!result.peers.empty()) {
    const auto& [peer, variant, seconds] = result.peers.front();
    row += tarn::format(" {} ({})", peer.substr(0, peer.find(' ')), variant);
  }
  print(row + (with_peers_ ? " |" : ""));
}

void Report::add(const ComparisonResult& result) {
  results_.push_back(result);
  if (with_rows_ || !result.error.empty()) print_row(result);
}

void Report::print_means() const {
  std::map<std::string, std::vector<const ComparisonResult*>> groups;
  for (const ComparisonResult& result : results_) {
    for (const std::string& group : get_groups(result.test_case)) groups[group].push_back(&result);
  }
  std::string titles = "\n| geometric mean     | cases |";
  std::string rules = "|--------------------|------:|";
  for (const Column& column : columns_) {
    if (column.better == 0) continue;
    titles += " " + column.title + " | worst |";
    rules += format_rule(column.title) + format_rule("worst");
  }
  print(titles + "\n" + rules);
  for (const auto& [group, members] : groups) {
    std::string row = tarn::format("| {:<18} | {:>5} |", group, members.size());
    for (const Column& column : columns_) {
      if (column.better == 0) continue;
      double logarithms = 0;
      double count = 0;
      double worst = 0;
      for (const ComparisonResult* result : members) {
        const double value = column.value(*result);
        if (!is_measured(value)) continue;
        logarithms += std::log(value);
        if (++count == 1 || value * column.better < worst * column.better) worst = value;
      }
      row += format_value(std::exp(logarithms / count), column.title) + format_value(worst, "worst");
    }
    print(row);
  }
}

void Report::print_worst(const Column& column) const {
  std::multimap<double, const ComparisonResult*> ranked;
  for (const ComparisonResult& result : results_) {
    if (is_measured(column.value(result))) ranked.emplace(column.value(result) * column.better, &result);
  }
  print(tarn::format("\nThe ten worst of {} by {}:", ranked.size(), column.title));
  print_header();
  int remaining = 10;
  for (auto entry = ranked.begin(); entry != ranked.end() && remaining-- > 0; ++entry) print_row(*entry->second);
}

void Report::summarize() const {
  for (const Column& column : columns_) {
    if (with_worst_ && column.better != 0) print_worst(column);
  }
  print_means();
  if (has_errors()) print("\nTarn FAILED some cases, which the means leave out.");
}

bool Report::has_errors() const {
  return std::ranges::any_of(results_, [](const ComparisonResult& result) { return !result.error.empty(); });
}

}  // namespace tarn::bench

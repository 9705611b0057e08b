#pragma once

#include "benchmarks/timing/comparison.h"

namespace tarn::bench {

// Prints Markdown: a row as each case ends, and then a summary.
class Report {
 public:
  // `with_worst` adds the ten worst cases by each measure to the summary.
  Report(const Setup& setup, const std::vector<Case>& cases, bool with_rows, bool with_worst);

  void add(const ComparisonResult& result);
  void summarize() const;
  [[nodiscard]] bool has_errors() const;

 private:
  struct Column {
    std::string title;
    std::function<double(const ComparisonResult&)> value;
    // For a ratio, which way is better: 1 for higher, -1 for lower. Times have 0.
    int better = 0;
  };

  void print_header() const;
  void print_row(const ComparisonResult& result) const;
  void print_means() const;
  void print_worst(const Column& column) const;

  std::vector<Column> columns_;
  std::vector<ComparisonResult> results_;
  std::size_t name_width_ = 0;
  bool with_peers_;
  bool with_rows_;
  bool with_worst_;
};

}  // namespace tarn::bench

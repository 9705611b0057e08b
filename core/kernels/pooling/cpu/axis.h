#pragma once

#include <algorithm>
#include <vector>

#include "core/arithmetic.h"
#include "core/kernels/pooling/geometry.h"

namespace tarn::pooling {

// Adjacent windows that differ only in position, so that one loop reduces them without bounds checks.
struct WindowRun {
  Index output = 0;
  Index outputs = 0;
  // `first` is the input index of the first window's first tap.
  Index first = 0;
  Index stride = 0;
  Index taps = 0;
  Index divisor_factor = 0;

  [[nodiscard]] Index end() const { return output + outputs; }
  [[nodiscard]] Index get_first_tap(Index index) const { return first + ((index - output) * stride); }
  [[nodiscard]] WindowRun get_subrun(Index index, Index count) const {
    return {index, count, get_first_tap(index), stride, taps, divisor_factor};
  }
};

struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] Index size() const { return end - begin; }
};

// The windows along one axis, grouped into runs.
class PoolingAxis : public WindowAxis {
 public:
  PoolingAxis() = default;
  PoolingAxis(const PoolingGeometry& geometry, const WindowAxis& windows, bool has_border);

  [[nodiscard]] Range readable() const { return readable_; }
  [[nodiscard]] const std::vector<WindowRun>& runs() const { return runs_; }
  [[nodiscard]] double inputs_per_output() const;
  [[nodiscard]] const WindowRun& find_run(Index index) const;
  [[nodiscard]] Range get_input_range(Range outputs) const;
  // Returns an upper bound on the size of get_input_range(), for any `outputs` adjacent outputs.
  [[nodiscard]] Index get_max_input_count(Index outputs) const;

  // Calls `visit` with each run, clipped to `outputs`.
  void for_each_run(Range outputs, const auto& visit) const {
    const WindowRun* run = outputs.begin == 0 ? runs_.data() : &find_run(outputs.begin);
    for (Index next = outputs.begin; next < outputs.end; next = (run++)->end()) {
      visit(run->get_subrun(next, std::min(run->end(), outputs.end) - next));
    }
  }

 private:
  Range readable_;
  std::vector<WindowRun> runs_;
};

}  // namespace tarn::pooling

#include "core/kernels/pooling/cpu/axis.h"

#include <functional>

namespace tarn::pooling {

PoolingAxis::PoolingAxis(const PoolingGeometry& geometry, const WindowAxis& windows, bool has_border)
    : WindowAxis(windows),
      readable_{static_cast<Index>(has_border ? -pad_begin : 0),
                static_cast<Index>(input + (has_border ? end_overhang() : 0))} {
  for (Index index = 0; index < output; index = runs_.back().end()) {
    const Taps taps = taps_within(index, readable_.begin, readable_.end);
    WindowRun run{.output = index,
                  .outputs = 1,
                  .first = static_cast<Index>(taps.first),
                  .stride = static_cast<Index>(stride),
                  .taps = static_cast<Index>(taps.count),
                  .divisor_factor = static_cast<Index>(geometry.get_divisor_factor(*this, index))};
    if (!adaptive && valid_taps(index).count == size) {
      run.outputs = static_cast<Index>(std::min(output - index, ((input - taps.first - span()) / stride) + 1));
    }
    if (!runs_.empty() && runs_.back().taps == run.taps && runs_.back().divisor_factor == run.divisor_factor) {
      WindowRun& last = runs_.back();
      const Index gap = run.first - last.get_first_tap(last.end() - 1);
      if (gap >= 0 && (last.outputs == 1 || last.stride == gap) && (run.outputs == 1 || run.stride == gap)) {
        last.stride = gap;
        last.outputs += run.outputs;
        continue;
      }
    }
    runs_.push_back(run);
  }
}

double PoolingAxis::inputs_per_output() const {
  if (output == 1) return static_cast<double>(runs_.front().taps);
  return adaptive ? static_cast<double>(input) / static_cast<double>(output) : static_cast<double>(stride);
}

const WindowRun& PoolingAxis::find_run(Index index) const {
  return *std::ranges::upper_bound(runs_, index, std::less(), &WindowRun::end);
}

Range PoolingAxis::get_input_range(Range outputs) const {
  if (adaptive) {
    const Taps last = valid_taps(outputs.end - 1);
    return {static_cast<Index>(valid_taps(outputs.begin).first), static_cast<Index>(last.first + last.count)};
  }
  return {static_cast<Index>(std::max<std::int64_t>(readable_.begin, (outputs.begin * stride) - pad_begin)),
          static_cast<Index>(std::min<std::int64_t>(readable_.end, ((outputs.end - 1) * stride) - pad_begin + span()))};
}

Index PoolingAxis::get_max_input_count(Index outputs) const {
  const std::int64_t count = adaptive ? (outputs * input / output) + 2 : ((outputs - 1) * stride) + span();
  return static_cast<Index>(std::min<std::int64_t>(count, readable_.size()));
}

}  // namespace tarn::pooling

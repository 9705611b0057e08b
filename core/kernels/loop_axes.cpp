#include "core/kernels/loop_axes.h"

#include <algorithm>

namespace tarn {

std::vector<LoopAxis> merge_loop_axes(const std::vector<LoopAxis>& axes) {
  std::vector<LoopAxis> ordered;
  for (const LoopAxis& axis : axes) {
    const auto is_outside = [&](const LoopAxis& other) { return other.strides_bytes[0] > axis.strides_bytes[0]; };
    if (axis.size != 1) ordered.insert(std::ranges::find_if(ordered, is_outside), axis);
  }
  std::vector<LoopAxis> merged;
  for (const LoopAxis& axis : ordered) {
    const auto is_mergeable = [&](std::int64_t inner, std::int64_t outer) {
      return inner * merged.back().size == outer;
    };
    if (!merged.empty() && std::ranges::equal(merged.back().strides_bytes, axis.strides_bytes, is_mergeable)) {
      merged.back().size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

}  // namespace tarn

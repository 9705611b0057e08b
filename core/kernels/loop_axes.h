#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace tarn {

// One of the nested loops over the corresponding elements of up to four tensors.
struct LoopAxis {
  std::int64_t size = 1;
  // One stride per tensor.
  std::array<std::int64_t, 4> strides_bytes{};
};

// Sorts the axes by the first tensor's strides, innermost first, drops those of size 1 and merges adjacent ones.
std::vector<LoopAxis> merge_loop_axes(const std::vector<LoopAxis>& axes);

}  // namespace tarn

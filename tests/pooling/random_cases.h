#pragma once

#include <cstdint>

#include "tests/pooling/cases.h"

namespace tarn::test {

// The families of geometry. Each is combined with every type, operation and option.
enum class Family {
  Common,           // The windows of real networks.
  AnyWindow,        // Any small 2-D window, stride, padding and dilation.
  Line,             // 1-D.
  Volume,           // 3-D.
  Global,           // With an empty window, or one that covers the plane.
  Adaptive,         // Downsampling and upsampling.
  LargeWindow,      // Up to 31 taps on an axis.
  HugeWindow,       // Past the 256 terms that may be summed in sequence, and past 32-bit sums.
  ManySmallPlanes,  // Narrower than a vector.
  WidePlanes,       // Rows of thousands of elements.
  Sparse,           // Big strides and dilations.
};

inline constexpr std::uint64_t kFamilyCount = static_cast<std::uint64_t>(Family::Sparse) + 1;

Case make_random_case(Family family, std::uint64_t index);
// Cycles through the families, with different cases from those of the other overload.
Case make_random_case(std::uint64_t index);

}  // namespace tarn::test

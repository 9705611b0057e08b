#pragma once

#include "tarn/dims.h"

namespace tarn {

/// SAME padding gives `ceil(input / stride)` outputs. If the total is odd, the extra element goes at the end (upper) or
/// at the start (lower).
enum class PaddingMode { Explicit, SameUpper, SameLower };

struct Padding {
  Dims begin{};
  Dims end{};
  PaddingMode mode = PaddingMode::Explicit;

  static Padding same_upper() { return {.mode = PaddingMode::SameUpper}; }
  static Padding same_lower() { return {.mode = PaddingMode::SameLower}; }
};

}  // namespace tarn

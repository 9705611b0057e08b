#pragma once

// An F16 partial sum may overflow although the result is in range. The CPU's overflow flag detects that at no cost.

#include <cfenv>

#include "core/gemm/config.h"

namespace tarn {

// `run` stores to `tile`. After an overflow, `recompute` finds the results unclamped, because the clamp would hide the
// infinities. The caller's overflow flag is preserved.
template <typename Run, typename Recompute>
void run_with_overflow_recovery(OutputTile& tile, const Run& run, const Recompute& recompute) {
  const bool was_raised = std::fetestexcept(FE_OVERFLOW) != 0;
  if (was_raised) std::feclearexcept(FE_OVERFLOW);
  run();
  if (std::fetestexcept(FE_OVERFLOW) != 0) {
    if (tile.has_clamp) {
      tile.has_clamp = false;
      run();
      tile.has_clamp = true;
    }
    recompute();
    std::feclearexcept(FE_OVERFLOW);
  }
  if (was_raised) std::feraiseexcept(FE_OVERFLOW);
}

}  // namespace tarn

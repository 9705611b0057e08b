#pragma once

// A program marks the start and the end of a region with lseek(-1, kRegionMarker, ...), which does nothing but fail.
namespace tarn::bench {

inline constexpr long kRegionMarker = 0x7A12;

}  // namespace tarn::bench

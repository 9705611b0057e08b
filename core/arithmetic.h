#pragma once

#include <cstddef>

namespace tarn {

// This type holds any size, stride or coordinate of a valid tensor, on 32-bit systems too.
using Index = std::ptrdiff_t;

inline constexpr Index kCacheLine = 64;

// These round toward minus and plus infinity for any dividend. The divisor must be positive.
template <typename T>
[[gnu::always_inline]] constexpr T floor_div(T dividend, T divisor) {
  return (dividend / divisor) - (dividend % divisor < 0 ? 1 : 0);
}

template <typename T>
[[gnu::always_inline]] constexpr T ceil_div(T dividend, T divisor) {
  return (dividend / divisor) + (dividend % divisor > 0 ? 1 : 0);
}

template <typename T>
[[gnu::always_inline]] constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace tarn

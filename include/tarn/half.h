#pragma once

#include <cstdint>

#include "tarn/export.h"

namespace tarn {

/// An IEEE binary16 number: the element of an F16 tensor. It converts to and from float, rounding to nearest even.
class TARN_API Half {
 public:
  Half() = default;
  Half(float value);
  operator float() const;

  static constexpr Half from_bits(std::uint16_t bits) {
    Half half;
    half.bits_ = bits;
    return half;
  }
  [[nodiscard]] constexpr std::uint16_t bits() const { return bits_; }

 private:
  std::uint16_t bits_ = 0;
};

}  // namespace tarn

#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "tarn/export.h"

namespace tarn {

/// Up to six signed integers, stored inline: a shape, a window, strides or padding. Empty means the default.
class Dims {
 public:
  static constexpr std::size_t kCapacity = 6;

  constexpr Dims() = default;
  template <std::integral... Values>
  constexpr Dims(Values... values) {
    (push_back(static_cast<std::int64_t>(values)), ...);
  }
  explicit constexpr Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }
  static constexpr Dims filled(std::size_t count, std::int64_t value) {
    Dims dims;
    for (std::size_t i = 0; i < count && !dims.overflowed_; ++i) dims.push_back(value);
    return dims;
  }

  /// A seventh value marks the list as overflowed(), which every validate() rejects.
  constexpr void push_back(std::int64_t value) {
    if (size_ == kCapacity) {
      overflowed_ = true;
    } else {
      values_[size_++] = value;
    }
  }

  [[nodiscard]] constexpr std::size_t size() const { return size_; }
  [[nodiscard]] constexpr bool empty() const { return size_ == 0; }
  [[nodiscard]] constexpr bool overflowed() const { return overflowed_; }
  constexpr std::int64_t& operator[](std::size_t axis) { return values_[axis]; }
  constexpr std::int64_t operator[](std::size_t axis) const { return values_[axis]; }
  [[nodiscard]] constexpr const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] constexpr const std::int64_t* end() const { return values_.data() + size_; }

  /// The product of the values: 1 for an empty list, 0 if a value is not positive or the product overflows.
  [[nodiscard]] TARN_API std::size_t elements() const;

  friend constexpr bool operator==(const Dims&, const Dims&) = default;

 private:
  std::array<std::int64_t, kCapacity> values_{};
  std::uint8_t size_ = 0;
  bool overflowed_ = false;
};

/// Formats the values as in messages: "1x2x13x27".
TARN_API std::string to_string(const Dims& dims);

}  // namespace tarn

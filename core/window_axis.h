#pragma once

#include <cstdint>

#include "tarn/padding.h"

namespace tarn {

// The input indices `first`, `first + dilation`, ... along one axis.
struct Taps {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

// The windows along one spatial axis. The default is an axis that the tensor does not have.
struct WindowAxis {
  std::int64_t input = 1;
  std::int64_t output = 1;
  // For adaptive bins, this is the size of the largest.
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t pad_begin = 0;
  std::int64_t pad_end = 0;
  // This is true only if the bins differ in size. Equal bins are ordinary windows.
  bool adaptive = false;

  [[nodiscard]] std::int64_t span() const { return ((size - 1) * dilation) + 1; }
  // Returns the number of positions by which the last window extends past the input.
  [[nodiscard]] std::int64_t end_overhang() const;
  // Returns whether one window covers the entire input.
  [[nodiscard]] bool is_global() const { return output == 1 && valid_taps(0).count == input; }
  // Returns whether each output reads only the input at its own index.
  [[nodiscard]] bool is_pointwise() const { return size == 1 && stride == 1 && pad_begin == 0 && input == output; }
  // Returns the taps of window `index` that are in [begin, end).
  [[nodiscard]] Taps taps_within(std::int64_t index, std::int64_t begin, std::int64_t end) const;
  [[nodiscard]] Taps valid_taps(std::int64_t index) const { return taps_within(index, 0, input); }
  [[nodiscard]] Taps padded_taps(std::int64_t index) const { return taps_within(index, -pad_begin, input + pad_end); }
};

// Throws if the mode is unknown, or is SAME together with explicit values.
void check_padding_mode(const Padding& padding);
// Computes `output`, `pad_begin` and `pad_end` from the other fields.
void set_same_padding(WindowAxis& axis, PaddingMode mode);

}  // namespace tarn

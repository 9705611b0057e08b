#include "core/window_axis.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/error.h"

namespace tarn {

std::int64_t WindowAxis::end_overhang() const {
  return adaptive ? 0 : std::max<std::int64_t>(0, ((output - 1) * stride) - pad_begin + span() - input);
}

Taps WindowAxis::taps_within(std::int64_t index, std::int64_t begin, std::int64_t end) const {
  if (adaptive) {
    const std::int64_t first = index * input / output;
    return {first, ceil_div((index + 1) * input, output) - first};
  }
  const std::int64_t start = (index * stride) - pad_begin;
  const std::int64_t first_tap = start >= begin ? 0 : ceil_div(begin - start, dilation);
  const std::int64_t end_tap = start + span() <= end ? size : ceil_div(end - start, dilation);
  return {start + (first_tap * dilation), std::max<std::int64_t>(0, end_tap - first_tap)};
}

void check_padding_mode(const Padding& padding) {
  check_enum_range(padding.mode, PaddingMode::SameLower, "padding.mode");
  if (padding.mode != PaddingMode::Explicit && !(padding.begin.empty() && padding.end.empty())) {
    throw_invalid_argument("padding is both SAME and explicit; choose one");
  }
}

void set_same_padding(WindowAxis& axis, PaddingMode mode) {
  axis.output = ceil_div(axis.input, axis.stride);
  const std::int64_t total = std::max<std::int64_t>(0, ((axis.output - 1) * axis.stride) + axis.span() - axis.input);
  axis.pad_begin = mode == PaddingMode::SameUpper ? total / 2 : total - (total / 2);
  axis.pad_end = total - axis.pad_begin;
}

}  // namespace tarn

#include "tarn/dims.h"

namespace tarn {

std::size_t Dims::elements() const {
  std::size_t product = 1;
  for (const std::int64_t value : *this) {
    if (value < 1 || __builtin_mul_overflow(product, value, &product)) return 0;
  }
  return overflowed_ ? 0 : product;
}

std::string to_string(const Dims& dims) {
  if (dims.empty()) return "()";
  std::string text;
  for (const std::int64_t value : dims) {
    if (!text.empty()) text += 'x';
    text += std::to_string(value);
  }
  return dims.overflowed() ? text + "x..." : text;
}

}  // namespace tarn

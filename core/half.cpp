#include "tarn/half.h"

#include <fp16.h>

namespace tarn {

Half::Half(float value) : bits_(fp16_ieee_from_fp32_value(value)) {}

Half::operator float() const { return fp16_ieee_to_fp32_value(bits_); }

}  // namespace tarn

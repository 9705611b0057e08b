#pragma once

// The definitions of the simpler functions, as scalar loops in double precision. They assume valid arguments.

#include <vector>

#include "tarn/elementwise.h"
#include "tarn/fill_border.h"
#include "tarn/rearrange.h"
#include "tarn/resize.h"
#include "tests/functions/activation_reference.h"
#include "tests/functions/operator_tester.h"

namespace tarn::test {

// A negative index counts from the end.
inline std::size_t normalize_index(std::int64_t index, std::size_t count) {
  return static_cast<std::size_t>(index) + (index < 0 ? count : 0);
}

double reference_unary(UnaryType type, double x);
double reference_arithmetic(ArithmeticType type, double a, double b);
Values reference_softmax(Values values, std::size_t axis, double beta);

Values reference_gather(const Values& input, const GatherInfo& info);
// `info.value` is the stored value: for a quantized type, it is the integer.
Values reference_pad(const Values& input, const PadInfo& info);
Values reference_transpose(const Values& input, const Dims& order);
// It resizes to `info.size`, and ignores the scale.
Values reference_resize(const Values& input, const ResizeInfo& info);
Values reference_max_unpooling(const Values& input, const std::vector<double>& indices, const TensorInfo& output);

// Returns the tensor including its border. `constant` is the stored value.
std::vector<double> reference_fill_border(const TensorInfo& info, const std::vector<double>& values, BorderMode mode,
                                          double constant);

}  // namespace tarn::test

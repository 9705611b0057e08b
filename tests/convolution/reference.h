#pragma once

// The definitions, as plain loops in double precision. They share no code with the library.

#include <optional>
#include <vector>

#include "tarn/convolution.h"
#include "tests/functions/activation_reference.h"

namespace tarn::test {

// Values in row-major order.
struct Array {
  Dims shape{};
  std::vector<double> values{};
};

// Shapes are channels first, of rank 3 or 4. The result is empty if the window is larger than the padded input.
std::optional<Dims> reference_convolution_shape(const Dims& input, const Dims& weights, const ConvolutionInfo& info);
// These return the sums of products, with no bias or activation.
Array reference_convolution(const Array& input, const Array& weights, const ConvolutionInfo& info);
Array reference_fully_connected(const Array& input, const Array& weights);
Dims reference_product_shape(const Dims& left, const Dims& right);
Array reference_matrix_product(const Array& left, const Array& right);

}  // namespace tarn::test

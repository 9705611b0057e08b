#include "tests/convolution/reference.h"

#include <algorithm>
#include <cmath>

namespace tarn::test {
namespace {

struct Axis {
  std::int64_t size = 1;
  std::int64_t tap_count = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t pad_begin = 0;
  std::int64_t window_count = 1;

  // Returns -1 in the padding.
  [[nodiscard]] std::int64_t get_input_index(std::int64_t window, std::int64_t tap) const {
    const std::int64_t index = (window * stride) + (tap * dilation) - pad_begin;
    return index >= 0 && index < size ? index : -1;
  }
};

Axis resolve_axis(const Dims& input, const Dims& weights, const ConvolutionInfo& info, std::size_t index) {
  const auto get_value_or = [&](const Dims& list, std::int64_t default_value) {
    return list.empty() ? default_value : list[index];
  };
  Axis axis{input[2 + index],
            weights[2 + index],
            get_value_or(info.stride, 1),
            get_value_or(info.dilation, 1),
            get_value_or(info.padding.begin, 0),
            0};
  const auto get_last_input = [&](std::int64_t window) {
    return (window * axis.stride) + ((axis.tap_count - 1) * axis.dilation);
  };
  if (info.padding.mode == PaddingMode::Explicit) {
    while (get_last_input(axis.window_count) < axis.pad_begin + axis.size + get_value_or(info.padding.end, 0))
      ++axis.window_count;
  } else {
    while (axis.window_count * axis.stride < axis.size) ++axis.window_count;
    const std::int64_t total_padding = std::max<std::int64_t>(0, get_last_input(axis.window_count - 1) + 1 - axis.size);
    axis.pad_begin = (total_padding + (info.padding.mode == PaddingMode::SameLower ? 1 : 0)) / 2;
  }
  return axis;
}

double compute_dot_product(const double* a, std::int64_t a_stride, const double* b, std::int64_t b_stride,
                           std::int64_t count) {
  double sum = 0;
  for (std::int64_t i = 0; i < count; ++i) sum += a[i * a_stride] * b[i * b_stride];
  return sum;
}

double sum_window(const double* planes, const double* filter, std::int64_t channels, const Axis& y_axis, std::int64_t y,
                  const Axis& x_axis, std::int64_t x) {
  double sum = 0;
  for (std::int64_t i = 0; i < y_axis.tap_count; ++i) {
    for (std::int64_t j = 0; j < x_axis.tap_count; ++j) {
      const std::int64_t row = y_axis.get_input_index(y, i);
      const std::int64_t column = x_axis.get_input_index(x, j);
      if (row < 0 || column < 0) continue;
      sum += compute_dot_product(planes + (row * x_axis.size) + column, y_axis.size * x_axis.size,
                                 filter + (i * x_axis.tap_count) + j, y_axis.tap_count * x_axis.tap_count, channels);
    }
  }
  return sum;
}

// `distance` is 1 for the last axis.
std::int64_t get_size_from_end(const Dims& shape, std::size_t distance) {
  return distance <= shape.size() ? shape[shape.size() - distance] : 1;
}

// Returns the matrix of `operand` that contributes to matrix `index` of the product.
const double* get_broadcast_matrix(const Array& operand, const Dims& product, std::int64_t index) {
  const double* matrix = operand.values.data();
  std::int64_t stride = get_size_from_end(operand.shape, 1) * get_size_from_end(operand.shape, 2);
  for (std::size_t distance = 3; distance <= product.size(); ++distance) {
    const std::int64_t size = get_size_from_end(operand.shape, distance);
    if (size > 1) matrix += index % size * stride;
    index /= get_size_from_end(product, distance);
    stride *= size;
  }
  return matrix;
}

// NaN passes through.
}  // namespace

std::optional<Dims> reference_convolution_shape(const Dims& input, const Dims& weights, const ConvolutionInfo& info) {
  Dims shape{input[0], weights[0]};
  for (std::size_t index = 0; index + 2 < input.size(); ++index) {
    shape.push_back(resolve_axis(input, weights, info, index).window_count);
  }
  return shape.elements() == 0 ? std::nullopt : std::optional(shape);
}

Array reference_convolution(const Array& input, const Array& weights, const ConvolutionInfo& info) {
  const Axis y_axis = input.shape.size() == 4 ? resolve_axis(input.shape, weights.shape, info, 0) : Axis{};
  const Axis x_axis = resolve_axis(input.shape, weights.shape, info, input.shape.size() - 3);
  const std::int64_t channels = weights.shape[1];
  const std::int64_t outputs_in_group = weights.shape[0] / (input.shape[1] / channels);
  Array sums{reference_convolution_shape(input.shape, weights.shape, info).value()};
  for (std::int64_t image = 0; image < input.shape[0]; ++image) {
    for (std::int64_t output = 0; output < weights.shape[0]; ++output) {
      const std::int64_t first_plane = (image * input.shape[1]) + (output / outputs_in_group * channels);
      const double* planes = input.values.data() + (first_plane * y_axis.size * x_axis.size);
      const double* filter = weights.values.data() + (output * channels * y_axis.tap_count * x_axis.tap_count);
      for (std::int64_t y = 0; y < y_axis.window_count; ++y) {
        for (std::int64_t x = 0; x < x_axis.window_count; ++x) {
          sums.values.push_back(sum_window(planes, filter, channels, y_axis, y, x_axis, x));
        }
      }
    }
  }
  return sums;
}

Array reference_fully_connected(const Array& input, const Array& weights) {
  const std::int64_t depth = weights.shape[1];
  Array sums{input.shape};
  sums.shape[sums.shape.size() - 1] = weights.shape[0];
  for (std::int64_t row = 0; row < std::ssize(input.values); row += depth) {
    for (std::int64_t output = 0; output < weights.shape[0]; ++output) {
      sums.values.push_back(
          compute_dot_product(input.values.data() + row, 1, weights.values.data() + (output * depth), 1, depth));
    }
  }
  return sums;
}

Dims reference_product_shape(const Dims& left, const Dims& right) {
  Dims shape;
  for (std::size_t distance = std::max(left.size(), right.size()); distance > 2; --distance) {
    shape.push_back(std::max(get_size_from_end(left, distance), get_size_from_end(right, distance)));
  }
  shape.push_back(get_size_from_end(left, 2));
  shape.push_back(get_size_from_end(right, 1));
  return shape;
}

Array reference_matrix_product(const Array& left, const Array& right) {
  const std::int64_t rows = get_size_from_end(left.shape, 2);
  const std::int64_t depth = get_size_from_end(left.shape, 1);
  const std::int64_t columns = get_size_from_end(right.shape, 1);
  Array sums{reference_product_shape(left.shape, right.shape)};
  for (std::int64_t index = 0; sums.values.size() < sums.shape.elements(); ++index) {
    const double* a = get_broadcast_matrix(left, sums.shape, index);
    const double* b = get_broadcast_matrix(right, sums.shape, index);
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        sums.values.push_back(compute_dot_product(a + (row * depth), 1, b + column, columns, depth));
      }
    }
  }
  return sums;
}

}  // namespace tarn::test

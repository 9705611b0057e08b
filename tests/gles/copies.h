#pragma once

// TensorShift is the simplest function, so these tests use it to drive the device.

#include <numeric>
#include <vector>

#include "tarn/tensor_shift.h"
#include "tests/support/status.h"

namespace tarn::test {

inline Tensor allocate_tensor(const Context& context, const TensorInfo& info) {
  Tensor tensor(context, info);
  require(tensor.allocate());
  return tensor;
}

inline TensorShift configure_copy(const Tensor& input, const Tensor& output) {
  TensorShift function;
  require(function.configure(input, output));
  return function;
}

inline std::vector<float> make_sequence(std::size_t count, float first = 1) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline std::vector<float> read_floats(const Tensor& tensor) {
  std::vector<float> values(tensor.info().shape.elements());
  require(tensor.read(values));
  return values;
}

// Allocates, writes, configures, runs and reads. The result should equal make_sequence(count).
inline std::vector<float> copy_sequence(const Context& context, std::size_t count) {
  const Tensor input = allocate_tensor(context, {.shape = {count}});
  const Tensor output = allocate_tensor(context, {.shape = {count}});
  require(input.write(make_sequence(count)));
  require(configure_copy(input, output).run());
  return read_floats(output);
}

}  // namespace tarn::test

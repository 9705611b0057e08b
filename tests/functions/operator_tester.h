#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "tarn/function.h"
#include "tests/support/random.h"
#include "tests/support/status.h"
#include "tests/support/test_tensor.h"

namespace tarn::test {

// A dense tensor's values, in row-major order.
struct Values {
  TensorInfo info;
  std::vector<double> elements;

  // This broadcasts: it uses the trailing coordinates, and ignores those along an axis of size 1.
  [[nodiscard]] double at(const Dims& position) const;
};

// Returns a tensor of `compute_element(position)`, with the type, layout and quantization of `prototype`.
Values tabulate(const TensorInfo& prototype, const Dims& shape, const std::function<double(Dims)>& compute_element);

// The error before rounding to the type may be `relative * |expected| + absolute`. If both are 0, the bits must match.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

// Runs a function once, on tensors between guard pages that are dense or have random strides.
class OperatorTester : public RandomGenerator {
 public:
  OperatorTester(const Context& context, std::uint64_t seed, bool allow_strides = true)
      : RandomGenerator(seed), context_(context), is_strided_(allow_strides && chance(0.5)) {}

  // The tensor has `rank` axes and up to a few thousand elements.
  TensorInfo random_info(std::int64_t rank, DataType type);
  DataType random_float_type() { return pick({DataType::F32, DataType::F16}); }
  DataType random_type() { return kAllTypes.at(bits() % kAllTypes.size()); }
  // Floats are within `magnitude` of 0. With `has_special_values`, 5% of them are infinities, NaNs and zeros.
  Values random_tensor(const TensorInfo& info, double magnitude = 1, bool has_special_values = false);

  Tensor add_input(const Values& values);
  Tensor add_output(const Values& expected);

  // Runs the function, and checks the outputs, the memory around them and the inputs.
  testing::AssertionResult run_and_verify(Function& function, Tolerance tolerance = {});

 private:
  TestTensor& allocate_tensor(const TensorInfo& info, std::deque<TestTensor>& tensors);

  Context context_;
  bool is_strided_;
  std::deque<TestTensor> inputs_;
  std::deque<TestTensor> outputs_;
  std::vector<Values> expected_;
};

// Configures, runs and verifies a layer of one input and one output.
template <typename Layer, typename... Info>
testing::AssertionResult verify_layer(OperatorTester& tester, const Values& input, const Values& expected,
                                      Tolerance tolerance, const Info&... info) {
  Layer layer;
  const Tensor input_tensor = tester.add_input(input);
  const testing::AssertionResult status =
      succeeded(layer.configure(input_tensor, tester.add_output(expected), info...));
  return status ? tester.run_and_verify(layer, tolerance) : status;
}

}  // namespace tarn::test

#include "tests/functions/operator_tester.h"

#include <cmath>

namespace tarn::test {
namespace {

testing::AssertionResult are_within_tolerance(const std::vector<double>& actual, const Values& expected,
                                              Tolerance tolerance) {
  const DataType type = expected.info.type;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double expected_value = expected.elements[i];
    const double error =
        std::isfinite(expected_value) ? (tolerance.relative * std::abs(expected_value)) + tolerance.absolute : 0;
    const bool is_within =
        actual[i] >= stored(type, expected_value - error) && actual[i] <= stored(type, expected_value + error);
    if (std::isnan(expected_value) ? !std::isnan(actual[i]) : !is_within) {
      return testing::AssertionFailure() << "element " << i << " is " << actual[i] << ", not " << expected_value;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace

double Values::at(const Dims& position) const {
  std::int64_t index = 0;
  const std::size_t leading_axis_count = position.size() - info.shape.size();
  for (std::size_t axis = 0; axis < info.shape.size(); ++axis) {
    index = (index * info.shape[axis]) + (info.shape[axis] == 1 ? 0 : position[leading_axis_count + axis]);
  }
  return elements.at(static_cast<std::size_t>(index));
}

Values tabulate(const TensorInfo& prototype, const Dims& shape, const std::function<double(Dims)>& compute_element) {
  Values values{{shape, prototype.type, prototype.layout, prototype.quantization},
                std::vector<double>(shape.elements())};
  Dims position = Dims::filled(shape.size(), 0);
  for (double& value : values.elements) {
    value = compute_element(position);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (++position[axis] < shape[axis]) break;
      position[axis] = 0;
    }
  }
  return values;
}

TensorInfo OperatorTester::random_info(std::int64_t rank, DataType type) {
  TensorInfo info{.type = type, .layout = pick({Layout::NCHW, Layout::NHWC})};
  for (std::int64_t axis = 0; axis < rank; ++axis) info.shape.push_back(size(1, rank > 4 ? 3 : 7));
  if (rank == 0) return info;
  const std::int64_t axis = chance(0.5) ? rank - 1 : integer(0, rank - 1);
  info.shape[static_cast<std::size_t>(axis)] = chance(0.4) ? 4 * size(1, 20) : size(1, 90);
  return info;
}

Values OperatorTester::random_tensor(const TensorInfo& info, double magnitude, bool has_special_values) {
  Values values{info, random_values(*this, info.type, info.shape.elements())};
  if (!is_float(info.type)) return values;
  for (double& value : values.elements)
    value = stored(info.type, has_special_values && chance(0.05) ? random_special(*this) : value * magnitude);
  return values;
}

TestTensor& OperatorTester::allocate_tensor(const TensorInfo& info, std::deque<TestTensor>& tensors) {
  const TensorInfo strided = is_strided_ && chance(0.7) ? random_placement(*this, info) : info;
  return tensors.emplace_back(context_, strided, pick({Guard::Front, Guard::Back}));
}

Tensor OperatorTester::add_input(const Values& values) {
  TestTensor& tensor = allocate_tensor(values.info, inputs_);
  tensor.write(values.elements);
  tensor.make_read_only();
  return tensor.tensor();
}

Tensor OperatorTester::add_output(const Values& expected) {
  expected_.push_back(expected);
  return allocate_tensor(expected.info, outputs_).tensor();
}

testing::AssertionResult OperatorTester::run_and_verify(Function& function, Tolerance tolerance) {
  testing::AssertionResult result = succeeded(function.run());
  const bool is_exact = tolerance.relative == 0 && tolerance.absolute == 0;
  for (std::size_t i = 0; result && i < outputs_.size(); ++i) {
    const std::vector<double> actual = outputs_[i].read();
    result =
        is_exact ? identical(actual, expected_[i].elements) : are_within_tolerance(actual, expected_[i], tolerance);
    if (result) result = outputs_[i].unchanged_outside();
  }
  for (std::size_t i = 0; result && i < inputs_.size(); ++i) result = inputs_[i].unchanged();
  if (!result) {
    result << "\n" << function.describe();
    for (const TestTensor& tensor : inputs_) result << "\ninput: " << describe(tensor.info());
    for (const TestTensor& tensor : outputs_) result << "\noutput: " << describe(tensor.info());
  }
  inputs_.clear();
  outputs_.clear();
  expected_.clear();
  return result;
}

}  // namespace tarn::test

#include "tests/pooling/harness.h"

#include <cstdlib>
#include <map>
#include <stdexcept>

#include "tests/support/crash_reporter.h"
#include "tests/support/random.h"
#include "tests/support/status.h"

namespace tarn::test {
namespace {

Dims permute_to_layout(const Dims& shape, Layout layout) {
  if (layout == Layout::NCHW) return shape;
  Dims permuted{shape[0]};
  for (std::size_t axis = 2; axis < shape.size(); ++axis) permuted.push_back(shape[axis]);
  permuted.push_back(shape[1]);
  return permuted;
}

// Swaps the two axes of each of `batch` matrices with `rows` rows.
std::vector<double> transpose_matrices(const std::vector<double>& values, std::int64_t batch, std::int64_t rows) {
  const std::int64_t columns = std::ssize(values) / batch / rows;
  std::vector<double> result(values.size());
  const double* source = values.data();
  for (double* matrix = result.data(); matrix != result.data() + result.size(); matrix += rows * columns) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) matrix[(column * rows) + row] = *source++;
    }
  }
  return result;
}

std::string format_coordinates(const Dims& shape, std::size_t index) {
  std::string text;
  for (std::size_t axis = shape.size(); axis-- > 0; index /= static_cast<std::size_t>(shape[axis])) {
    text.insert(0, (axis == 0 ? "" : ", ") + std::to_string(index % static_cast<std::size_t>(shape[axis])));
  }
  return "(" + text + ")";
}

template <typename GetAllowed>
testing::AssertionResult check_allowed(const char* name, const std::vector<double>& actual, const Dims& shape,
                                       const GetAllowed& get_allowed) {
  std::size_t mismatch_count = 0;
  std::size_t first = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!get_allowed(i).contains(actual[i]) && mismatch_count++ == 0) first = i;
  }
  if (mismatch_count == 0) return testing::AssertionSuccess();
  const Allowed allowed = get_allowed(first);
  return testing::AssertionFailure() << mismatch_count << " of " << actual.size() << ' ' << name
                                     << " are wrong; at (n, c, ...) = " << format_coordinates(shape, first) << " it is "
                                     << actual[first] << ", not " << allowed.low << " to " << allowed.high;
}

// Returns the cache of the running test, whose name ends with its context's name.
std::map<std::size_t, PoolingTestData>& get_test_data_cache() {
  static std::string owner;
  static std::map<std::size_t, PoolingTestData> cache;
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const std::string name = std::string(test.test_suite_name()) + '.' + test.name();
  if (const std::string stem = name.substr(0, name.rfind('/')); stem != owner) {
    owner = stem;
    cache.clear();
  }
  return cache;
}

}  // namespace

PoolingTestData make_test_data(const Case& test_case) {
  if (!reference_shape(test_case.shape, test_case.info))
    throw std::invalid_argument("the definition refuses " + describe(test_case));
  PoolingTestData test_data{test_case, make_input_values(test_case), {}};
  test_data.expected = reference_pooling(
      {.shape = test_case.shape, .type = test_case.type, .quantization = test_case.quantization}, test_data.input,
      test_case.info, test_case.output_quantization.value_or(test_case.quantization));
  return test_data;
}

PoolingOperandInfos make_operand_infos(const Case& test_case, const Dims& output_shape, Layout layout) {
  RandomGenerator random(~test_case.seed);
  const auto make_info = [&](const Dims& shape, DataType type, const Quantization& quantization) {
    const TensorInfo info{permute_to_layout(shape, layout), type, layout, quantization};
    return test_case.has_random_strides && random.chance(0.7) ? random_placement(random, info) : info;
  };
  return {make_info(test_case.shape, test_case.type, test_case.quantization),
          make_info(output_shape, test_case.type, test_case.output_quantization.value_or(test_case.quantization)),
          test_case.indices ? std::optional(make_info(output_shape, DataType::S32, {})) : std::nullopt};
}

PoolingTester::PoolingTester(const Context& context, const PoolingTestData& test_data, Layout layout)
    : context_(context),
      test_data_(test_data),
      infos_(make_operand_infos(test_data.test_case, test_data.expected.shape, layout)),
      guards_(RandomGenerator(test_data.test_case.seed + static_cast<std::uint64_t>(layout)).bits()),
      input_(context, infos_.input, choose_guard(0)) {
  const Dims& shape = test_data.test_case.shape;
  input_.write(layout == Layout::NCHW ? test_data.input : transpose_matrices(test_data.input, shape[0], shape[1]));
  input_.make_read_only();
}

// Most out-of-bounds accesses are past the end.
Guard PoolingTester::choose_guard(int operand) const {
  return (guards_ >> (8 * operand)) % 3 == 0 ? Guard::Front : Guard::Back;
}

Status PoolingTester::configure(PoolingLayer& layer, PoolingPlan plan) {
  PoolingInfo info = test_data_.test_case.info;
  info.plan = plan;
  const Tensor& output = output_.emplace(context_, infos_.output, choose_guard(1)).tensor();
  if (!infos_.indices) return layer.configure(input_.tensor(), output, info);
  return layer.configure(input_.tensor(), output, indices_.emplace(context_, *infos_.indices, choose_guard(2)).tensor(),
                         info);
}

std::vector<double> PoolingTester::read_channels_first(const TestTensor& tensor) const {
  std::vector<double> values = tensor.read();
  if (tensor.info().layout == Layout::NCHW) return values;
  const Dims& shape = test_data_.expected.shape;
  return transpose_matrices(values, shape[0], std::ssize(values) / shape[0] / shape[1]);
}

std::vector<double> PoolingTester::output() const {
  return output_ ? read_channels_first(*output_) : std::vector<double>{};
}

testing::AssertionResult PoolingTester::check_outputs() const {
  if (!output_) return testing::AssertionFailure() << "no layer was configured";
  const Expected& expected = test_data_.expected;
  testing::AssertionResult result =
      check_allowed("values", output(), expected.shape, [&](std::size_t i) { return expected.values[i]; });
  if (result && indices_) {
    result = check_allowed("indices", read_channels_first(*indices_), expected.shape, [&](std::size_t i) {
      const double index = expected.indices[i];
      return Allowed{index, index};
    });
    if (result) result = indices_->unchanged_outside();
  }
  if (result) result = output_->unchanged_outside();
  return result ? input_.unchanged() : result;
}

testing::AssertionResult PoolingTester::run_and_check(PoolingPlan plan) {
  PoolingLayer layer;
  const auto describe_failure = [&] {
    return describe(test_data_.test_case) + "\ninput " + describe(infos_.input) + "\noutput " +
           describe(infos_.output) + (infos_.indices ? "\nindices " + describe(*infos_.indices) : "") +
           (plan == PoolingPlan::Staged ? "\nStaged" : "\nAuto") + " plan:\n" + layer.describe();
  };
  const CrashReporter note(describe_failure);
  testing::AssertionResult result = succeeded(configure(layer, plan));
  if (result) result = succeeded(layer.run());
  if (result) result = check_outputs();
  if (!result) result << '\n' << describe_failure();
  return result;
}

testing::AssertionResult run_and_check(const Context& context, const PoolingTestData& test_data) {
  for (const Layout layout : kLayouts) {
    PoolingTester tester(context, test_data, layout);
    for (const PoolingPlan plan : kPlans) {
      if (testing::AssertionResult result = tester.run_and_check(plan); !result) return result;
    }
  }
  return testing::AssertionSuccess();
}

void check_cases(const Context& context, std::size_t count, std::size_t sampled_count,
                 const std::function<Case(std::size_t)>& make_case) {
  constexpr int kFailuresShown = 3;
  const char* const selected_index = std::getenv("TARN_TEST_CASE");
  const std::vector<std::size_t> case_indices =
      selected_index ? std::vector<std::size_t>{std::stoul(selected_index)} : sample(count, sampled_count);
  std::map<std::size_t, PoolingTestData>& cache = get_test_data_cache();
  int failures = 0;
  for (const std::size_t index : case_indices) {
    if (!cache.contains(index)) cache.emplace(index, make_test_data(make_case(index)));
    const testing::AssertionResult result = run_and_check(context, cache.at(index));
    if (!result && ++failures <= kFailuresShown)
      ADD_FAILURE() << "TARN_TEST_CASE=" << index << ": " << result.message();
  }
  EXPECT_EQ(failures, 0) << "of " << case_indices.size() << " cases";
}

void check_cases(const Context& context, const std::vector<Case>& cases, std::size_t sampled_count) {
  check_cases(context, cases.size(), sampled_count, [&](std::size_t index) {
    Case test_case = cases.at(index);
    test_case.seed = index;
    return test_case;
  });
}

}  // namespace tarn::test

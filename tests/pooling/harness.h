#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/pooling/cases.h"
#include "tests/pooling/reference.h"
#include "tests/support/test_tensor.h"

namespace tarn::test {

inline constexpr std::array kPlans{PoolingPlan::Auto, PoolingPlan::Staged};

// A case with its input and its expected result.
struct PoolingTestData {
  Case test_case;
  std::vector<double> input;
  Expected expected;
};

PoolingTestData make_test_data(const Case& test_case);

// A case's tensors in one layout.
struct PoolingOperandInfos {
  TensorInfo input;
  TensorInfo output;
  std::optional<TensorInfo> indices;
};

PoolingOperandInfos make_operand_infos(const Case& test_case, const Dims& output_shape, Layout layout);

// Runs one case in one layout on one context, between guard pages and with a read-only input.
class PoolingTester {
 public:
  PoolingTester(const Context& context, const PoolingTestData& test_data, Layout layout);

  // Configures `layer` with the input and newly allocated outputs.
  Status configure(PoolingLayer& layer, PoolingPlan plan);
  // Checks that the outputs are correct and that nothing else was written.
  [[nodiscard]] testing::AssertionResult check_outputs() const;
  // Configures, runs and checks a new layer. A failure message lists the case and the kernels.
  testing::AssertionResult run_and_check(PoolingPlan plan);

  // Returns the output in channels-first order.
  [[nodiscard]] std::vector<double> output() const;

 private:
  [[nodiscard]] Guard choose_guard(int operand) const;
  [[nodiscard]] std::vector<double> read_channels_first(const TestTensor& tensor) const;

  Context context_;
  const PoolingTestData& test_data_;
  PoolingOperandInfos infos_;
  std::uint64_t guards_;
  TestTensor input_;
  std::optional<TestTensor> output_;
  std::optional<TestTensor> indices_;
};

// Checks the case in both layouts and with both plans.
testing::AssertionResult run_and_check(const Context& context, const PoolingTestData& test_data);

// Checks `count` cases, or `sampled_count` in the reduced suite. Expected results are cached until the next test, so a
// test's contexts share them. TARN_TEST_CASE=<index> checks a single case.
void check_cases(const Context& context, std::size_t count, std::size_t sampled_count,
                 const std::function<Case(std::size_t)>& make_case);
// Checks a list of cases. Each case's seed is its index.
void check_cases(const Context& context, const std::vector<Case>& cases, std::size_t sampled_count);

}  // namespace tarn::test

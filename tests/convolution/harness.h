#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/gles_kernel.h"
#include "tests/convolution/cases.h"
#include "tests/convolution/reference.h"
#include "tests/support/test_tensor.h"

namespace tarn::test::convolution {

// A case with its operands and its expected output, all channels first.
struct TestData {
  Case test_case;
  DataType weight_type = DataType::F32;
  Array input{};
  Array weights{};
  Array bias{};
  Array residual{};
  Array expected{};
  // The largest input of the activation, but at least 1. Tolerances are relative to it.
  double scale = 1;
};

TestData make_test_data(const Case& test_case);

// Runs one case in one layout on one context, between guard pages and with read-only inputs. The weights are freed
// once the function is configured.
class OperatorTester {
 public:
  OperatorTester(const Context& context, const TestData& data, Layout layout);

  // Makes configure() plan for a GLES device with these limits. It supports Kind::Convolution and Kind::MatrixProduct.
  void set_gles_limits(const GlesLimits& limits) { limits_ = limits; }
  // Validates and configures a new function.
  Status configure();
  // Configures, runs and checks. A failure message describes the case and the kernels.
  testing::AssertionResult run_and_check();

  [[nodiscard]] Function& function() const { return *function_; }
  // Returns the output, channels first.
  [[nodiscard]] std::vector<double> read_output() const;

 private:
  Status configure(const Weights& weights, const Weights& bias);
  void configure_within_limits(const Weights& weights, const Weights& bias);
  [[nodiscard]] double get_tolerance() const;
  [[nodiscard]] testing::AssertionResult check_output() const;

  Context context_;
  const TestData& data_;
  Layout layout_;
  std::optional<TestTensor> input_;
  // The residual, or the right matrix.
  std::optional<TestTensor> second_;
  std::optional<TestTensor> output_;
  std::unique_ptr<Function> function_;
  std::optional<GlesLimits> limits_;
  std::string operand_descriptions_;
};

// Checks `count` cases or, when sampling, `sample_count` of them, in both layouts. A test's contexts share the test
// data. TARN_TEST_CASE=<index> checks only that case.
void check_cases(const Context& context, std::size_t count, std::size_t sample_count,
                 const std::function<Case(std::size_t)>& make_case);

}  // namespace tarn::test::convolution

#pragma once

#include <span>
#include <string>

#include "runtime/functions/operator_function.h"
#include "tests/operators/operator_case.h"

namespace tarn::test {

// A public function that runs any operator.
class OperatorFunction final : public Function {
 public:
  OperatorFunction() noexcept : Function("OperatorFunction") {}

  Status configure(const Operator& op, std::span<const OperatorInput> inputs, std::span<const Tensor> outputs);
};

struct CaseResult {
  // This is the function's describe().
  std::string plan;
  // Whether the outputs were compared with the reference, which they are not for an invalid or large case.
  bool is_verified = false;
};

// Gives the operands random strides, checks that validation and configuration agree, runs the operator between guard
// pages and compares its outputs with the reference. Throws std::logic_error if a check fails.
CaseResult run_case(const OperatorCase& test_case, const Context& context, CaseGenerator& generator);

// Throws std::logic_error unless `condition` holds.
void check_condition(bool condition, const std::string& message);

}  // namespace tarn::test

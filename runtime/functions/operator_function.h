#pragma once

// The one validate() and configure() behind the public layers, Network and constant folding.

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "core/operators.h"
#include "runtime/functions/bound_plan.h"

namespace tarn {

// An operator's input, as its InputSpec::kind requires.
using OperatorInput = std::variant<Tensor, Weights>;

// These throw. With a context, validate_operator() also checks the plan against the device's limits.
void validate_operator(const Operator& op, std::span<const TensorInfo> inputs, std::span<const TensorInfo> outputs,
                       const std::optional<Context>& context);
std::unique_ptr<BoundPlan> bind_operator(const Operator& op, std::span<const OperatorInput> inputs,
                                         std::span<const Tensor> outputs);

// The public calls of a layer. A layer whose arguments need allocating or checking calls the functions above inside its
// own catch_as_status() instead.
struct LayerApi {
  // The prefix of error messages.
  std::string_view name;

  Result<TensorInfo> infer_output(const Operator& op, std::initializer_list<TensorInfo> inputs,
                                  std::size_t output_index = 0) const;
  Status validate(const Operator& op, std::initializer_list<TensorInfo> inputs,
                  std::initializer_list<TensorInfo> outputs, const std::optional<Context>& context) const;
  // If this fails, `function` keeps its old plan.
  Status configure(Function& function, const Operator& op, std::initializer_list<OperatorInput> inputs,
                   std::initializer_list<Tensor> outputs) const;
};

}  // namespace tarn

#include "runtime/functions/operator_function.h"

#include "core/error.h"
#include "core/weights.h"

namespace tarn {

void validate_operator(const Operator& op, std::span<const TensorInfo> inputs, std::span<const TensorInfo> outputs,
                       const std::optional<Context>& context) {
  check_operands(op, inputs, outputs);
  check_on_device(context, [&](Plan& plan) { plan_operator(op, make_operands(op, inputs, outputs), plan); });
}

std::unique_ptr<BoundPlan> bind_operator(const Operator& op, std::span<const OperatorInput> inputs,
                                         std::span<const Tensor> outputs) {
  std::vector<Argument> arguments;
  std::vector<TensorInfo> input_infos;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const InputSpec spec = get_input_spec(op, index);
    if (spec.kind == InputKind::Weights) {
      input_infos.push_back(std::get<Weights>(inputs[index]).info);
      continue;
    }
    arguments.push_back({spec.name, std::get<Tensor>(inputs[index]), spec.kind == InputKind::InPlace});
    input_infos.push_back(arguments.back().info());
  }
  std::vector<TensorInfo> output_infos;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    arguments.push_back({get_output_spec(op, index).name, outputs[index], true});
    output_infos.push_back(arguments.back().info());
  }
  check_operands(op, input_infos, output_infos);

  Operands operands = make_operands(op, input_infos, output_infos);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (const auto* weights = std::get_if<Weights>(&inputs[index])) {
      check_weight_data(*weights, get_input_spec(op, index).name);
      operands.weights[index] = *weights;
    }
  }
  return std::make_unique<BoundPlan>(arguments, [&](Plan& plan) { plan_operator(op, operands, plan); });
}

Result<TensorInfo> LayerApi::infer_output(const Operator& op, std::initializer_list<TensorInfo> inputs,
                                          std::size_t output_index) const {
  return catch_as_status(name, [&] { return infer_outputs(op, inputs).at(output_index); });
}

Status LayerApi::validate(const Operator& op, std::initializer_list<TensorInfo> inputs,
                          std::initializer_list<TensorInfo> outputs, const std::optional<Context>& context) const {
  return catch_as_status(name, [&] { validate_operator(op, inputs, outputs, context); });
}

Status LayerApi::configure(Function& function, const Operator& op, std::initializer_list<OperatorInput> inputs,
                           std::initializer_list<Tensor> outputs) const {
  return catch_as_status(name, [&] { Internals::plan(function) = bind_operator(op, inputs, outputs); });
}

}  // namespace tarn

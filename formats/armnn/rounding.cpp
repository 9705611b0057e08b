#include "formats/armnn/rounding.h"

#include <utility>

#include "core/data_type.h"

namespace tarn::formats::armnn {
namespace {

// QuantizeOp rounds ties to even. This factor moves them away from zero by more than the preceding rounding errors.
constexpr double kTieFactor = 1 + 0x1p-21;

bool can_have_negative_tie(PoolingType type, const TensorInfo& input, const TensorInfo& output) {
  if (!is_quantized(input.type) || !is_quantized(output.type) || type == PoolingType::L2) return false;
  if (type == PoolingType::Max && input.quantization.scale == output.quantization.scale) return false;
  const auto has_negative_values = [](const TensorInfo& info) {
    return info.quantization.zero_point > get_integer_range(info.type).lowest;
  };
  return has_negative_values(input) && has_negative_values(output);
}

// An int32 narrows to an 8-bit or 16-bit `type` by its low bytes. Returns `name`.
std::string add_scalar(Model& model, const std::string& name, DataType type, auto value) {
  const auto bytes = std::as_bytes(std::span(&value, 1)).first(element_size(type));
  model.constants.push_back({name, {.type = type}, {bytes.begin(), bytes.end()}});
  return name;
}

// The input's scale is applied after the pooling, so that the sums are of integers and are exact.
void add_float_pooling(Model& model, const Node& node, const TensorInfo& input, const TensorInfo& output) {
  const std::string prefix = node.outputs[0] + ", ";
  const std::string unit_scale = add_scalar(model, prefix + "unit scale", DataType::F32, 1.0F);
  const std::string input_zero = add_scalar(model, prefix + "input zero", input.type, input.quantization.zero_point);
  const std::string scale = add_scalar(model, prefix + "scale", DataType::F32, output.quantization.scale);
  const std::string zero = add_scalar(model, prefix + "zero", output.type, output.quantization.zero_point);
  const ScaleOp rescale{static_cast<float>(input.quantization.scale * kTieFactor)};
  model.nodes.push_back({node.name, DequantizeOp{}, {node.inputs[0], unit_scale, input_zero}, {prefix + "centered"}});
  model.nodes.push_back({node.name, node.operation, {prefix + "centered"}, {prefix + "pooled"}});
  model.nodes.push_back({node.name, rescale, {prefix + "pooled"}, {prefix + "scaled"}});
  model.nodes.push_back({node.name, QuantizeOp{}, {prefix + "scaled", scale, zero}, node.outputs, node.declared});
}

}  // namespace

void round_pooling_ties_away_from_zero(Model& model, const std::map<std::string, TensorInfo>& values) {
  for (Node& node : std::exchange(model.nodes, {})) {
    const auto* pooling = std::get_if<PoolingOp>(&node.operation);
    const bool is_valid = node.inputs.size() == 1 && values.contains(node.inputs[0]) && node.outputs.size() == 1;
    if (pooling != nullptr && is_valid &&
        can_have_negative_tie(pooling->info.type, values.at(node.inputs[0]), values.at(node.outputs[0]))) {
      add_float_pooling(model, node, values.at(node.inputs[0]), values.at(node.outputs[0]));
    } else {
      model.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace tarn::formats::armnn

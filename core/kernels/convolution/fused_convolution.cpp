#include "core/kernels/convolution/fused_convolution.h"

#include "core/data_type.h"
#include "core/error.h"
#include "core/operators.h"

namespace tarn {
namespace {

constexpr std::size_t kFusedResidualInput = op::FusedConvolution::kInputs.size() - 1;

// One stage as a separate operator.
struct FusedStage {
  Operator op;
  // 0, 1 or 2, for before, depthwise and after.
  std::size_t position;
  std::vector<TensorInfo> inputs{};
  TensorInfo output{};

  [[nodiscard]] std::size_t weights_input() const { return 1 + (2 * position); }
};

std::vector<FusedStage> infer_stages(const op::FusedConvolution& fused, std::span<const TensorInfo> inputs) {
  std::vector<FusedStage> stages;
  if (fused.before) stages.push_back({op::Convolution{*fused.before}, 0});
  const auto* pooling = std::get_if<PoolingInfo>(&fused.depthwise);
  stages.push_back(
      {pooling != nullptr ? Operator(op::Pooling{*pooling}) : op::Convolution{std::get<0>(fused.depthwise)}, 1});
  if (fused.after) stages.push_back({op::Convolution{*fused.after}, 2});

  TensorInfo current = inputs[0];
  for (FusedStage& stage : stages) {
    stage.inputs = {current};
    if (std::holds_alternative<op::Convolution>(stage.op)) {
      for (const std::size_t index : {stage.weights_input(), stage.weights_input() + 1}) {
        stage.inputs.push_back(index < inputs.size() ? inputs[index] : TensorInfo{});
      }
    }
    if (&stage == &stages.back() && inputs.size() > kFusedResidualInput) stage.inputs.push_back(inputs.back());
    current = stage.output = infer_outputs(stage.op, stage.inputs).front();
  }
  return stages;
}

// Returns nothing if the kernel does not support the stages, or would be slower than separate ones.
std::optional<FusedConvolutionProblem> try_make_fused_problem(const op::FusedConvolution& fused,
                                                              const Operands& operands, const Target& target) {
  // Larger pooling windows are cheaper one axis at a time.
  constexpr std::size_t kMaxPoolingTaps = 9;
  std::vector<TensorInfo> inputs;
  inputs.reserve(operands.inputs.size());
  for (const Operand& input : operands.inputs) inputs.push_back(input.info);
  const std::vector<FusedStage> stages = infer_stages(fused, inputs);
  if (stages.size() < 2) return std::nullopt;

  FusedConvolutionProblem problem;
  for (const FusedStage& stage : stages) {
    // The operands between the stages are only descriptions.
    const bool is_last = &stage == &stages.back();
    const Operand input{operands.inputs[0].slot, stage.inputs[0]};
    const Operand output{operands.outputs[0].slot, is_last ? operands.outputs[0].info : stage.output};
    if (const auto* pooling = std::get_if<op::Pooling>(&stage.op)) {
      const PoolingInfo& info = pooling->info;
      const bool is_small_max =
          info.type == PoolingType::Max && !info.size.empty() && info.size.elements() <= kMaxPoolingTaps;
      if (!is_small_max || !fused.before || input.info.shape.size() != 4) return std::nullopt;
      const PoolingGeometry geometry = make_pooling_geometry(input.info, info);
      problem.window = {.height = geometry.height(),
                        .width = geometry.width(),
                        .activation = Activation::clamp(geometry.clamp.min, geometry.clamp.max),
                        .input = {input.slot, as_image(input.info)},
                        .output = {output.slot, as_image(output.info)}};
      continue;
    }
    const bool has_residual = is_last && inputs.size() > kFusedResidualInput;
    const ConvolutionProblem convolution = make_convolution_problem(
        input, operands.weights[stage.weights_input()], operands.weights[stage.weights_input() + 1], output,
        has_residual ? std::optional(operands.inputs.back()) : std::nullopt, std::get<op::Convolution>(stage.op).info);
    constexpr std::array kPredicates{can_fuse_before_depthwise, can_fuse_as_depthwise, can_fuse_after_depthwise};
    if (!kPredicates.at(stage.position)(convolution, target)) return std::nullopt;
    if (stage.position == 1) {
      problem.window = convolution;
    } else {
      (stage.position == 0 ? problem.before : problem.after) = convolution;
    }
  }
  return problem;
}

}  // namespace

bool op::FusedConvolution::is_profitable(std::span<const TensorInfo> inputs, const Target& target) const {
  return try_make_fused_problem(*this, make_operands(*this, inputs, infer_outputs(inputs)), target).has_value();
}

std::string op::FusedConvolution::get_label(std::span<const TensorInfo> inputs) const {
  std::string label;
  for (const FusedStage& stage : infer_stages(*this, inputs)) {
    label += (label.empty() ? "" : " + ") + tarn::get_label(stage.op, stage.inputs);
  }
  return label;
}

std::vector<TensorInfo> op::FusedConvolution::infer_outputs(std::span<const TensorInfo> inputs) const {
  return {infer_stages(*this, inputs).back().output};
}

void op::FusedConvolution::plan_cpu(const Operands& operands, Plan& plan) const {
  std::optional<FusedConvolutionProblem> problem = try_make_fused_problem(*this, operands, plan.target());
  if (!problem) throw_error(StatusCode::Unsupported, "the CPU has no fused kernel for these stages");
  plan_cpu_fused_convolution(*std::move(problem), plan);
}

void op::FusedConvolution::plan_gles(const Operands& /*operands*/, Plan& /*plan*/) {
  throw_error(StatusCode::Unsupported, "GLES has no fused convolution kernel");
}

}  // namespace tarn

// These test which adjacent layers the CPU fuses. The random graphs check their results.

#include <algorithm>

#include "tests/graph/models.h"
#include "tests/support/contexts.h"

namespace tarn::test {
namespace {

// An operation, and its weights or another second input.
struct Step {
  Operation operation;
  std::string operand{};
};

const Step kPointwise{ConvolutionOp{}, "pointwise"};
const Step kDepthwise{ConvolutionOp{{.padding = Padding::same_upper(), .groups = 8}}, "depthwise"};
const Step kDense{ConvolutionOp{{.stride = {2, 2}}}, "dense"};

Step make_pooling(PoolingType type, std::int64_t window_size) {
  return {PoolingOp{{.type = type, .size = {window_size, window_size}, .padding = Padding::same_upper()}}};
}

// The steps run in sequence on 8 channels of 28 rows, and value "1" is the first result. Each layer except a copy adds
// a word of its operations' initials.
std::string describe_fusion(std::int64_t width, const std::vector<Step>& steps, std::vector<std::string> outputs = {}) {
  const auto make_ones = [](const std::string& name, const Dims& shape) {
    return constant(name, shape, std::vector<float>(shape.elements(), 1));
  };
  Model model{.inputs = {{"0", {{1, 8, 28, width}}}},
              .constants = {make_ones("pointwise", {8, 8, 1, 1}), make_ones("depthwise", {8, 1, 3, 3}),
                            make_ones("dense", {8, 8, 3, 3})},
              .outputs = std::move(outputs)};
  for (const Step& step : steps) {
    const std::size_t index = model.nodes.size();
    model.nodes.push_back({"", step.operation, {std::to_string(index)}, {std::to_string(index + 1)}});
    if (!step.operand.empty()) model.nodes.back().inputs.push_back(step.operand);
  }
  model.outputs.push_back(std::to_string(steps.size()));
  const Network network = configured(model, *shared_context("threads"));
  std::string names;
  for (const LayerSummary& layer : network.layers()) {
    if (layer.operation == "Copy") continue;
    if (!names.empty()) names += ' ';
    std::ranges::copy_if(layer.operation, std::back_inserter(names), [](char c) { return c >= 'A' && c <= 'Z'; });
  }
  return names;
}

TEST(FusedConvolutions, TakeTheConvolutionAfterADepthwiseOneOnlyAbove700Pixels) {
  EXPECT_EQ(describe_fusion(26, {kPointwise, kDepthwise, kPointwise}), "CDC");
  EXPECT_EQ(describe_fusion(25, {kPointwise, kDepthwise, kPointwise}), "CD C");
  EXPECT_EQ(describe_fusion(26, {kDepthwise, kPointwise}), "DC");
  EXPECT_EQ(describe_fusion(25, {kDepthwise, kPointwise}), "D C");
}

TEST(FusedConvolutions, StartWithAnyUngroupedConvolutionButEndWithAPointwiseOne) {
  EXPECT_EQ(describe_fusion(26, {kDense, kDepthwise}), "CD");
  EXPECT_EQ(describe_fusion(26, {kDepthwise, kDense}), "D C");
  EXPECT_EQ(describe_fusion(26, {kDepthwise, kDepthwise}), "D D");
  EXPECT_EQ(describe_fusion(26, {kPointwise, kPointwise}), "C C");
}

TEST(FusedConvolutions, TakeASmallMaxPoolingAfterAConvolution) {
  EXPECT_EQ(describe_fusion(26, {kPointwise, make_pooling(PoolingType::Max, 3)}), "CM");
  EXPECT_EQ(describe_fusion(26, {kPointwise, make_pooling(PoolingType::Max, 4)}), "C M");
  EXPECT_EQ(describe_fusion(26, {kPointwise, make_pooling(PoolingType::Average, 3)}), "C A");
  EXPECT_EQ(describe_fusion(26, {make_pooling(PoolingType::Max, 3), kPointwise}), "M C");
}

TEST(FusedConvolutions, KeepTensorsWithOtherConsumers) {
  const std::vector block{kPointwise, kDepthwise, kPointwise};
  EXPECT_EQ(describe_fusion(26, block, {"1"}), "C DC");
  EXPECT_EQ(describe_fusion(26, block, {"2"}), "CD C");
}

TEST(FusedConvolutions, TakeAResidualAtTheirEndOnly) {
  const Step add{ArithmeticOp{}, "1"};
  EXPECT_EQ(describe_fusion(26, {kPointwise, kPointwise, kDepthwise, kPointwise, add}), "C CDC");
  EXPECT_EQ(describe_fusion(26, {kPointwise, kPointwise, add, kDepthwise}), "C C D");
}

}  // namespace
}  // namespace tarn::test

// Each pass is tested alone, on a model that it should change and on ones that it must not.

#include "graph/passes/passes.h"

#include <functional>

#include "graph/lowering/lowering.h"
#include "tests/graph/models.h"
#include "tests/support/contexts.h"

namespace tarn::test {
namespace {

using Integers = std::vector<std::int64_t>;
using Pass = std::function<void(graph::Graph&)>;

// The input `x` is 1x4x6x6, and the last node's output is the model's.
Model make_model(std::vector<Node> nodes, const std::vector<std::string>& more_outputs = {}) {
  Model model{
      .inputs = {{"x", {{1, 4, 6, 6}}}},
      .constants = {constant("w", {4, 4, 1, 1}, std::vector<float>(16, 1)), constant<float>("list", {4}, {1, 2, 3, 4}),
                    constant<float>("channels", {4, 1, 1}, {1, 2, 3, 4}),
                    constant<float>("columns", {6}, {1, 2, 3, 4, 5, 6}), constant<float>("zero", {}, {0}),
                    constant<float>("five", {}, {5})},
      .outputs = more_outputs};
  model.outputs.push_back(nodes.back().outputs[0]);
  model.nodes = std::move(nodes);
  return model;
}

Node make_node(const Operation& operation, std::vector<std::string> inputs, const std::string& output) {
  return {"", operation, std::move(inputs), {output}};
}

Node make_convolution(const std::string& input, const std::string& output) {
  return make_node(ConvolutionOp{}, {input, "w"}, output);
}

std::string list_nodes_after(const Pass& pass, std::vector<Node> nodes,
                             const std::vector<std::string>& more_outputs = {}) {
  const Model model = make_model(std::move(nodes), more_outputs);
  graph::Graph lowered = graph::lower_model(model, {});
  pass(lowered);
  std::string names;
  for (const graph::GraphNode& remaining : lowered.nodes) {
    names += (names.empty() ? "" : ", ") + get_label(remaining.op, lowered.get_infos(remaining.inputs));
  }
  return names;
}

void fold_small_scales(graph::Graph& lowered) { graph::fold_scales(lowered, 4); }

void skip_pass(graph::Graph& /*graph*/) {}

const ActivationOp kRelu{Activation::relu()};
const ArithmeticOp kMultiply{ArithmeticType::Multiply};

TEST(Passes, LoweringFoldsShapeArithmeticAndDropsWhatDoesNothing) {
  EXPECT_EQ(list_nodes_after(skip_pass,
                             {make_node(ShapeOp{}, {"x"}, "shape"), make_node(SliceOp{{1}, {2}}, {"shape"}, "c"),
                              make_node(ShapeOp{2, 3}, {"x"}, "h"), make_node(kMultiply, {"h", "h"}, "area"),
                              make_node(ConcatenateOp{}, {"c", "area"}, "flat"), make_node(DropoutOp{}, {"x"}, "a"),
                              make_node(IdentityOp{}, {"a"}, "b"), make_node(ReshapeOp{}, {"b", "flat"}, "d"),
                              make_node(TransposeOp{}, {"d"}, "e"), make_node(kRelu, {"e"}, "y")}),
            "Activation");
}

TEST(Passes, LoweringStaysInNhwcAndCopiesOnlyToFlattenAMap) {
  const auto list_flattened = [](const Dims& window) {
    return list_nodes_after(skip_pass, {make_convolution("x", "a"), make_node(PoolingOp{{.size = window}}, {"a"}, "b"),
                                        make_node(FlattenOp{}, {"b"}, "y")});
  };
  EXPECT_EQ(list_flattened({6, 6}), "Convolution, Max pooling");
  EXPECT_EQ(list_flattened({2, 2}), "Convolution, Max pooling, Copy");
}

TEST(Passes, FoldsZerosAroundThePlaneIntoPadding) {
  const auto list_padded = [](const PadOp& pad) {
    return list_nodes_after(graph::fold_padding, {make_node(pad, {"x"}, "a"), make_convolution("a", "y")});
  };
  const Integers plane{0, 0, 1, 2, 0, 0, 3, 0};
  EXPECT_EQ(list_padded({plane}), "Convolution");
  for (const PadOp& other : {PadOp{plane, PadMode::Edge}, PadOp{plane, PadMode::Constant, 1},
                             PadOp{{1, 0, 0, 0, 0, 0, 0, 0}}, PadOp{{0, 0, -1, 0, 0, 0, 0, 0}}}) {
    EXPECT_EQ(list_padded(other), "Pad, Convolution");
  }
}

TEST(Passes, FoldsWhatIsTheSameAcrossAChannel) {
  const std::vector<Node> chain{
      make_convolution("x", "a"), make_node(BatchNormalizationOp{}, {"a", "list", "list", "list", "list"}, "b"),
      make_node(kMultiply, {"channels", "b"}, "c"), make_node(ArithmeticOp{}, {"c", "channels"}, "y")};
  EXPECT_EQ(list_nodes_after(fold_small_scales, chain), "Convolution");
  EXPECT_EQ(list_nodes_after(fold_small_scales, chain, {"b"}), "Convolution, Multiply, Add");
  const auto list_with_arithmetic = [](ArithmeticType type, const std::vector<std::string>& inputs) {
    return list_nodes_after(fold_small_scales,
                            {make_convolution("x", "a"), make_node(ArithmeticOp{type}, inputs, "y")});
  };
  EXPECT_EQ(list_with_arithmetic(ArithmeticType::Multiply, {"a", "five"}), "Convolution, Multiply");
  EXPECT_EQ(list_with_arithmetic(ArithmeticType::Add, {"a", "columns"}), "Convolution, Add");
  EXPECT_EQ(list_with_arithmetic(ArithmeticType::Divide, {"channels", "a"}), "Convolution, Divide");
  EXPECT_EQ(list_with_arithmetic(ArithmeticType::Divide, {"a", "zero"}), "Convolution, Divide");
}

TEST(Passes, MergesAGateWithItsOwnInputOnly) {
  const auto list_gated = [](const Activation& gate, const std::string& values) {
    return list_nodes_after(graph::merge_gated_activations,
                            {make_node(TransposeOp{{0, 1, 3, 2}}, {"x"}, "transposed"),
                             make_node(ActivationOp{gate}, {"x"}, "a"), make_node(kMultiply, {values, "a"}, "y")});
  };
  EXPECT_EQ(list_gated({ActivationType::Sigmoid}, "x"), "Activation");
  EXPECT_EQ(list_gated(Activation::hard_sigmoid(1.0F / 6, 0.5), "x"), "Activation");
  EXPECT_EQ(list_gated(Activation::hard_sigmoid(0.2F, 0.5), "x"), "Activation, Multiply");
  EXPECT_EQ(list_gated({ActivationType::Sigmoid}, "transposed"), "Activation, Multiply");
}

TEST(Passes, FusesResidualsThatDoNotBroadcast) {
  const auto sum = [](const std::string& other) {
    return list_nodes_after(graph::fuse_residuals, {make_convolution("x", "a"), make_node(kRelu, {"x"}, "later"),
                                                    make_node(ArithmeticOp{}, {"a", other}, "y")});
  };
  EXPECT_EQ(sum("later"), "Activation, Convolution");
  EXPECT_EQ(sum("columns"), "Convolution, Activation, Add");
  EXPECT_EQ(sum("a"), "Convolution, Activation, Add");
}

TEST(Passes, FusesOneActivationIntoALayerThatNothingElseReads) {
  const std::vector<Node> chain{make_convolution("x", "a"), make_node(kRelu, {"a"}, "b"), make_node(kRelu, {"b"}, "y")};
  EXPECT_EQ(list_nodes_after(graph::fuse_activations, chain), "Convolution, Activation");
  EXPECT_EQ(list_nodes_after(graph::fuse_activations, chain, {"a"}), "Convolution, Activation, Activation");
}

TEST(Passes, FusesIntoEveryPartOfAConcatenationOrIntoNone) {
  const auto list_concatenation = [](const std::string& second, std::int64_t axis, const Node& last,
                                     const std::vector<std::string>& more_outputs = {}) {
    return list_nodes_after(graph::fuse_across_concatenation,
                            {make_convolution("x", "a"), make_convolution("x", "b"),
                             make_node(ConcatenateOp{axis}, {"a", second}, "c"), last},
                            more_outputs);
  };
  const std::string parts = "Convolution, Convolution, Copy, Copy";
  const Node relu = make_node(kRelu, {"c"}, "y");
  EXPECT_EQ(list_concatenation("b", 1, relu), parts);
  EXPECT_EQ(list_concatenation("x", 1, relu), parts + ", Activation");
  for (const char* read : {"b", "c"}) EXPECT_EQ(list_concatenation("b", 1, relu, {read}), parts + ", Activation");
  EXPECT_EQ(list_concatenation("b", 0, make_node(BatchNormalizationOp{}, {"c", "list", "list", "list", "list"}, "y")),
            parts);
}

TEST(Passes, LoweringMergesTheSlicesOfASplit) {
  const auto list_concatenation = [](const std::vector<std::string>& parts) {
    return list_nodes_after(
        skip_pass,
        {make_convolution("x", "a"), {"", SplitOp{1}, {"a"}, {"b", "c"}}, make_node(ConcatenateOp{1}, parts, "y")});
  };
  EXPECT_EQ(list_concatenation({"b", "c", "x"}), "Convolution, Copy, Copy");
  EXPECT_EQ(list_concatenation({"c", "b", "x"}), "Convolution, Copy, Copy, Copy");
}

TEST(Passes, DropsWhatNoOutputNeeds) {
  const std::vector<Node> fork{make_convolution("x", "a"), make_node(kRelu, {"a"}, "b"),
                               make_node(kMultiply, {"x", "x"}, "y")};
  EXPECT_EQ(list_nodes_after(graph::remove_unused_nodes, fork), "Multiply");
  EXPECT_EQ(list_nodes_after(graph::remove_unused_nodes, fork, {"a"}), "Convolution, Multiply");
}

TEST(Passes, CopiesOnlyOutputsThatAreSharedOrNotDense) {
  EXPECT_EQ(list_nodes_after(graph::separate_outputs, {make_node(kRelu, {"x"}, "y")}), "Activation");
  EXPECT_EQ(list_nodes_after(graph::separate_outputs, {make_node(kRelu, {"x"}, "y")}, {"x", "y"}),
            "Activation, Copy, Copy");
  EXPECT_EQ(list_nodes_after(graph::separate_outputs, {make_convolution("x", "y")}), "Convolution, Copy");
}

TEST(Passes, WritesAlignedPartsInPlaceHoweverTheyNest) {
  const std::vector<Node> dense{make_convolution("x", "a"), make_convolution("a", "b"),
                                make_node(ConcatenateOp{1}, {"a", "b"}, "ab"), make_convolution("b", "c"),
                                make_node(ConcatenateOp{1}, {"a", "b", "c"}, "y")};
  EXPECT_EQ(list_nodes_after([](graph::Graph& lowered) { write_in_place(lowered, 4); }, dense),
            "Convolution, Convolution, Convolution");
  EXPECT_EQ(list_nodes_after([](graph::Graph& lowered) { write_in_place(lowered, 8); }, dense),
            "Convolution, Convolution, Copy, Copy, Convolution, Copy, Copy");
}

TEST(Passes, FoldingHasALimitAndSoHaveSharedWeights) {
  Model filled = make_model({make_node(FillOp{}, {"shape"}, "y")});
  filled.constants.push_back(constant<std::int64_t>("shape", {2}, {1 << 14, 1 << 14}));
  EXPECT_FAILS(Unsupported, "the limit for constant folding", Network::validate(filled));

  Model shared{.inputs = {{"0", {{1, 64}}}},
               .constants = {constant("w", {64, 64}, std::vector<float>(4096))},
               .outputs = {"100"}};
  for (int i = 0; i < 100; ++i)
    shared.nodes.push_back(make_node(GemmOp{}, {std::to_string(i), "w"}, std::to_string(i + 1)));
  EXPECT_FAILS(Unsupported, "memory limit", Network::validate(shared, {.memory_limit = 1 << 20}));
}

TEST(Passes, AnOutputThatIsNotComputedCannotBeRead) {
  const Node dropout{"", DropoutOp{}, {"x"}, {"y", "mask"}};
  EXPECT_OK(Network::validate(make_model({dropout})));
  EXPECT_FAILS(Unsupported, "'mask'", Network::validate(make_model({dropout}, {"mask"})));
  EXPECT_FAILS(Unsupported, "'mask'", Network::validate(make_model({dropout, make_node(kRelu, {"mask"}, "z")})));
}

}  // namespace
}  // namespace tarn::test

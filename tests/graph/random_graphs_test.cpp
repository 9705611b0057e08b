// A whole graph, with its views, fusions and shared memory, must give what its nodes give one at a time on dense
// tensors.

#include <algorithm>
#include <cmath>
#include <map>

#include "tests/graph/models.h"
#include "tests/support/contexts.h"
#include "tests/support/random.h"

namespace tarn::test {
namespace {

// Mixed has many small layers of every kind. Convolutions is mostly convolutions and poolings, on planes of either side
// of the size at which they fuse differently.
enum class Style : std::uint8_t { Mixed, Convolutions };

class RandomGraph {
 public:
  RandomGraph(Style style, std::uint64_t seed)
      : random_(seed), max_element_count_(style == Style::Mixed ? 1024 : 50'000) {
    const Dims shape = style == Style::Mixed
                           ? Dims{random_.pick({1, 1, 2}), 4, 4, 4}
                           : Dims{random_.pick({1, 1, 2}), random_.pick({3, 4, 8, 12}),
                                  random_.pick({1, 7, 14, 27, 29, 41}), random_.pick({5, 14, 26, 33, 50})};
    model.inputs = {{"x", {shape}}};
    results["x"] = {shape, random_values(random_, DataType::F32, shape.elements())};
    names_ = {"x"};
    while (model.nodes.size() < (style == Style::Mixed ? 24U : 9U)) {
      try_add_node(random_.chance(style == Style::Mixed ? 0.1 : 0.8) ? make_random_stage() : make_random_node());
    }
    for (const std::string& name : names_) {
      const auto reads = [&](const Node& node) { return std::ranges::count(node.inputs, name) != 0; };
      if (std::ranges::none_of(model.nodes, reads) || random_.chance(0.05)) model.outputs.push_back(name);
    }
  }

  struct NodeResult {
    Dims shape;
    std::vector<double> values;
    Layout layout = Layout::NCHW;
  };

  Model model;
  std::map<std::string, NodeResult> results;

 private:
  // This favors the latest value, so that there are sequences to fuse.
  std::string pick_value() {
    return names_[names_.size() -
                  static_cast<std::size_t>(random_.chance(0.6) ? 1 : random_.size(1, std::ssize(names_)))];
  }

  std::string add_weights(const Dims& shape, double low = -0.5, double range = 1) {
    std::vector<float> values(shape.elements());
    for (float& value : values) value = static_cast<float>(random_.uniform(low, low + range));
    return model.constants.emplace_back(constant("w" + std::to_string(model.constants.size()), shape, values)).name;
  }

  std::string add_integer_list(const std::vector<std::int64_t>& values) {
    const std::string name = "w" + std::to_string(model.constants.size());
    return model.constants.emplace_back(constant(name, {values.size()}, values)).name;
  }

  // This cycles through the stages of a fused convolution, with occasional activations and residuals.
  Node make_random_stage() {
    const std::string x = random_.chance(0.9) ? names_.back() : pick_value();
    const std::int64_t channels = results[x].shape[1];
    if (random_.chance(0.15)) {
      return {"",
              ActivationOp{random_.pick({Activation::relu6(), {ActivationType::HardSwish}, {ActivationType::Silu}})},
              {x}};
    }
    if (random_.chance(0.15)) return {"", ArithmeticOp{}, {x, find_same_shape(x)}};
    const bool is_depthwise = stage_count_++ % 3 == 1;
    const bool is_irregular = random_.chance(0.25);
    const std::int64_t window_size = is_depthwise ? random_.pick({3, 3, 2, 5}) : random_.pick({1, 1, 1, 3});
    const std::int64_t stride = random_.chance(is_depthwise ? 0.3 : 0.1) ? 2 : 1;
    const auto draw_pair = [&](std::int64_t usual, std::int64_t low, std::int64_t high) {
      return is_irregular ? Dims{random_.integer(low, high), random_.integer(low, high)} : Dims{usual, usual};
    };
    const Dims size = draw_pair(window_size, 1, 4);
    ConvolutionInfo info{draw_pair(stride, 1, 3),
                         {draw_pair(window_size / 2, 0, 2), draw_pair(window_size / 2, 0, 2)},
                         draw_pair(1, 1, 2)};
    if (is_depthwise && random_.chance(0.3)) {
      const Rounding rounding = random_.pick({Rounding::Floor, Rounding::Ceil});
      return {"", PoolingOp{{PoolingType::Max, size, info.stride, info.padding, info.dilation, rounding}}, {x}};
    }
    const std::int64_t group = random_.pick({1, 1, 1, 4, 8});
    if (is_depthwise) info.groups = channels % group == 0 ? channels / group : channels;
    const std::int64_t outputs =
        is_depthwise ? channels : random_.pick<std::int64_t>({4, 8, 8, 12, 19, 32, 72, results["x"].shape[1]});
    const Dims filters{outputs, channels / info.groups, size[0], size[1]};
    const double bound = 2 / std::sqrt(static_cast<double>(filters[1] * size[0] * size[1]));
    Node node{"", ConvolutionOp{info}, {x, add_weights(filters, -bound, 2 * bound)}};
    if (random_.chance(0.8)) node.inputs.push_back(add_weights({outputs}));
    return node;
  }

  std::string find_same_shape(const std::string& x) {
    return *std::ranges::find_if(names_,
                                 [&](const std::string& name) { return results[name].shape == results[x].shape; });
  }

  Node make_rare_node(const std::string& x, const Dims& shape, std::int64_t axis) {
    switch (random_.integer(0, 4)) {
      case 0:
        return {"", GatherOp{axis}, {x, add_integer_list({-1, 0, random_.integer(0, 2)})}};
      case 1:
        return {"", ExpandOp{}, {x, add_integer_list({random_.integer(1, 2), 1, 4, 1})}};
      case 2:
        return {"",
                SliceOp{},
                {x, add_integer_list({-1}), add_integer_list({-99}), add_integer_list({axis}),
                 add_integer_list({random_.pick({-1, -2})})}};
      case 3:
        return {
            "", ConvolutionOp{{.padding = Padding::same_lower()}, Layout::NHWC}, {x, add_weights({4, 1, 2, shape[3]})}};
      default:
        return {"",
                random_.pick<Operation>(
                    {UnaryOp{UnaryType::Abs}, UnaryOp{UnaryType::Negate}, ScaleOp{-0.5F, {0.25F}}, DropoutOp{},
                     ActivationOp{Activation::leaky_relu(0.1F)}, ActivationOp{Activation::hard_sigmoid(1.0F / 6, 0.5)},
                     ReduceOp{Reduction::Max, {axis}}, ReduceOp{Reduction::Sum, {axis}},
                     ResizeOp{{Interpolation::Bilinear, {5, 4}}}, PadOp{{0, 0, 1, 0, 0, 0, 0, 1}, PadMode::Edge},
                     PoolingOp{{.type = PoolingType::Average, .size = {2, 3}, .exclude_padding = axis == 1}}}),
                {x}};
    }
  }

  Node make_random_node() {
    using enum ArithmeticType;
    const std::string x = pick_value();
    const Dims shape = results[x].shape;
    const std::int64_t channels = shape[1];
    const std::int64_t axis = random_.pick({1, 1, 1, 0, 2, 3});
    switch (random_.integer(0, 20)) {
      case 0:
        return {"",
                ConvolutionOp{{.padding = {{1, 1}, {1, 1}}, .groups = channels}},
                {x, add_weights({channels, 1, 3, 3})}};
      case 1:
        return {"", ActivationOp{random_.pick({Activation::relu(), {ActivationType::Sigmoid}})}, {x}};
      case 2:
        return {"", ArithmeticOp{random_.pick({Add, Add, Multiply, Subtract, Max})}, {x, pick_value()}};
      case 3: {
        const Dims operand = random_.pick({Dims{channels, 1, 1}, Dims{shape[3]}, Dims{}});
        return {"", ArithmeticOp{random_.pick({Add, Multiply, Subtract, Divide})}, {x, add_weights(operand, 1)}};
      }
      case 4:
        return {
            "",
            BatchNormalizationOp{},
            {x, add_weights({channels}), add_weights({channels}), add_weights({channels}), add_weights({channels}, 1)}};
      case 5:
      case 6:
      case 7:
        return {"", ConcatenateOp{axis},
                random_.chance(0.5) ? std::vector{pick_value(), x} : std::vector{x, pick_value(), pick_value()}};
      case 8:
        return {"", SliceOp{{random_.integer(0, 1)}, {random_.pick({4, -1, 99})}, {axis}}, {x}};
      case 9:
        return {
            "", TransposeOp{random_.pick<std::vector<std::int64_t>>({{0, 2, 3, 1}, {0, 3, 1, 2}, {0, 1, 3, 2}})}, {x}};
      case 10:
        return {
            "",
            ReshapeOp{random_.pick<std::vector<std::int64_t>>({{0, 2, -1, shape[3]}, {0, 0, 1, -1}, {0, -1, 1, 1}})},
            {x}};
      case 11:
        return {"", PadOp{{0, 0, random_.integer(0, 1), 0, 0, 0, 0, random_.integer(0, 1)}}, {x}};
      case 12:
        return {
            "", random_.pick<Operation>({ReduceOp{.axes = {2, 3}}, ReduceOp{.axes = {axis}}, SoftmaxOp{axis}}), {x}};
      case 13:
        return {"",
                random_.pick<Operation>(
                    {PoolingOp{{.size = {2, 2}, .padding = Padding::same_upper()}}, ResizeOp{{.size = {4, 4}}}}),
                {x}};
      case 14:
        return {"", MatrixProductOp{}, {x, add_weights({shape[3], 4})}};
      case 15:
      case 16:
      case 17:
        return make_rare_node(x, shape, axis);
      default: {
        const std::int64_t outputs = random_.pick({4, 4, 4, 8, 3, 1});
        return {"", ConvolutionOp{}, {x, add_weights({outputs, channels, 1, 1}), add_weights({outputs})}};
      }
    }
  }

  // Keeps the node if it is valid for its inputs.
  void try_add_node(Node node) {
    node.outputs = {"v" + std::to_string(model.nodes.size())};
    Model single_node{.nodes = {node}, .outputs = node.outputs};
    for (const auto& [name, value] : results) {
      if (std::ranges::count(node.inputs, name) != 0)
        single_node.inputs.push_back({name, {value.shape, DataType::F32, value.layout}});
    }
    for (const Constant& weight : model.constants) {
      if (std::ranges::count(node.inputs, weight.name) != 0) single_node.constants.push_back(weight);
    }
    Network network;
    if (!network.configure(single_node, *shared_context("threads")).ok()) return;
    const Port& output = network.outputs()[0];
    if (output.tensor.info().shape.elements() > max_element_count_) return;
    for (const Port& port : network.inputs()) write_values(port, results[port.name].values);
    require(network.run());
    results[output.name] = {output.tensor.info().shape, read_values(output), output.tensor.info().layout};
    names_.push_back(output.name);
    model.nodes.push_back(std::move(node));
  }

  RandomGenerator random_;
  std::size_t max_element_count_;
  int stage_count_ = 0;
  std::vector<std::string> names_;
};

// TARN_TEST_LARGE=1 checks 30 times as many. Returns the number of fused convolutions.
std::size_t check_graphs(Style style, std::size_t count, const std::vector<Context>& contexts) {
  std::size_t fused_count = 0;
  for (const std::size_t seed : sample(count * (is_large_suite() ? 30 : 1), 4)) {
    if (testing::Test::HasFailure()) break;
    SCOPED_TRACE(seed);
    RandomGraph graph(style, seed);
    const bool uses_f16 = seed % 5 == 4;
    double largest = 1;
    for (const auto& [name, value] : graph.results) {
      for (const double number : value.values) largest = std::max(largest, std::abs(number));
    }
    for (const Context& context : contexts) {
      Network network =
          configured(graph.model, context, {.precision = uses_f16 ? Precision::F16 : Precision::Declared});
      SCOPED_TRACE(network.describe());
      for (const LayerSummary& layer : network.layers()) fused_count += layer.operation.contains(" + ") ? 1 : 0;
      run_on(network, graph.results["x"].values);
      for (const Port& port : network.outputs()) {
        SCOPED_TRACE(port.name);
        EXPECT_EQ(port.tensor.info().shape, graph.results[port.name].shape);
        // Winograd's method is the least exact.
        const double error = uses_f16 ? 1e-2 : style == Style::Mixed ? 1e-5 : 1e-4;
        expect_close(read_values(port), graph.results[port.name].values, largest * error);
      }
    }
  }
  return fused_count;
}

TARN_CONTEXT_SUITE(RandomGraphs, backend_context_names());

TEST_P(RandomGraphs, MatchTheirNodesRunSeparately) { check_graphs(Style::Mixed, on_cpu() ? 300 : 20, {context()}); }

TEST_P(RandomGraphs, OfConvolutionsMatchOnEveryTarget) {
  if (!on_cpu()) {
    check_graphs(Style::Convolutions, 4, {context()});
    return;
  }
  std::vector<Context> contexts{get_value(Context::create({.threads = 2}))};
  for (const std::string& name : cpu_context_names()) contexts.push_back(*shared_context(name));
  EXPECT_GT(check_graphs(Style::Convolutions, 40, contexts), 0U);
}

}  // namespace
}  // namespace tarn::test

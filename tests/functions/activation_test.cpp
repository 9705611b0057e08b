// Each test here covers every activation, through the table of references.

#include <cmath>
#include <limits>
#include <protozero/pbf_writer.hpp>
#include <string>

#include "tests/functions/reference.h"
#include "tests/graph/models.h"
#include "tests/support/contexts.h"

namespace tarn::test {
namespace {

TARN_CONTEXT_SUITE(ActivationTest, every_context_name());

// Returns values from -108 to 108 that are densest near 0.
std::vector<double> make_activation_inputs() {
  std::vector<double> inputs;
  for (int index = -2000; index <= 2000; ++index) inputs.push_back(static_cast<float>(std::pow(index / 420., 3)));
  return inputs;
}

// Returns an ONNX model that applies the operator to a 1x1x1xN input, optionally after a 1x1 convolution with weight 1.
std::string make_activation_model(const ActivationReference& reference, std::int64_t length, bool has_convolution) {
  std::string model;
  protozero::pbf_writer model_writer(model);
  protozero::pbf_writer(model_writer, 8).add_int64(2, 24);
  protozero::pbf_writer graph(model_writer, 7);
  protozero::pbf_writer(graph, 12).add_string(1, "y");
  {
    protozero::pbf_writer input(graph, 11);
    input.add_string(1, "x");
    protozero::pbf_writer type(input, 2);
    protozero::pbf_writer tensor_type(type, 1);
    tensor_type.add_int32(1, 1);
    protozero::pbf_writer shape(tensor_type, 2);
    for (const std::int64_t size : Dims{1, 1, 1, length}) protozero::pbf_writer(shape, 1).add_int64(1, size);
  }
  if (has_convolution) {
    protozero::pbf_writer weights(graph, 5);
    for (int axis = 0; axis < 4; ++axis) weights.add_int64(1, 1);
    weights.add_int32(2, 1);
    weights.add_float(4, 1);
    weights.add_string(8, "w");
    weights.commit();
    protozero::pbf_writer node(graph, 1);
    for (const char* name : {"x", "w"}) node.add_string(1, name);
    node.add_string(2, "sum");
    node.add_string(4, "Conv");
  }
  {
    protozero::pbf_writer node(graph, 1);
    node.add_string(1, has_convolution ? "sum" : "x");
    node.add_string(2, "y");
    node.add_string(4, std::string(reference.onnx_operator));
    if (!reference.onnx_attribute.empty()) {
      protozero::pbf_writer attribute(node, 5);
      attribute.add_string(1, std::string(reference.onnx_attribute));
      attribute.add_string(4, std::string(reference.onnx_attribute_value));
      attribute.add_int32(20, 3);
    }
  }
  graph.commit();
  return model;
}

TEST_P(ActivationTest, IsAccurateOverTheWholeRange) {
  constexpr double kUnderflowLimit = 2e-36;
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  Values input{{}, make_activation_inputs()};
  input.elements.insert(input.elements.end(), {88.7F, -88.7F, 1e-30F, -1e-30F, 1e15F, -1e15F, 3e38F, -3e38F, kInfinite,
                                               -kInfinite, std::nan("")});
  input.info.shape = {input.elements.size()};
  for (const ActivationReference& reference : get_activation_references()) {
    SCOPED_TRACE(static_cast<int>(reference.activation.type));
    Values expected = input;
    for (double& value : expected.elements) value = reference_activation(reference.activation, value);
    OperatorTester tester(context(), 0);
    // OpenGL ES allows exp() an error of 3 + 2|x| ulps.
    const Tolerance tolerance{on_cpu() ? 1e-6 : 2e-5, reference.absolute_tolerance + kUnderflowLimit};
    EXPECT_TRUE(verify_layer<ActivationLayer>(tester, input, expected, tolerance, reference.activation));
    // The absolute tolerance must not hide a wrong tail. A linear term has none, but cancels near its root.
    if (reference.activation.offset != 0) continue;
    EXPECT_TRUE(verify_layer<ActivationLayer>(tester, input, expected, {5e-5, kUnderflowLimit}, reference.activation));
  }
}

TEST_P(ActivationTest, RunsFromOnnxAloneAndFusedIntoAConvolution) {
  const std::vector<double> inputs = make_activation_inputs();
  for (const ActivationReference& reference : get_activation_references()) {
    for (const bool has_convolution : {false, true}) {
      SCOPED_TRACE(testing::Message() << reference.onnx_operator << ", has_convolution: " << has_convolution);
      const std::string file = make_activation_model(reference, std::ssize(inputs), has_convolution);
      Network network;
      ASSERT_OK(network.configure(get_value(Model::from_bytes(std::as_bytes(std::span(file)))), context()));
      EXPECT_EQ(network.layers().size(), 1U);
      const std::vector<double> actual = run_on(network, inputs);
      for (std::size_t index = 0; index < inputs.size(); ++index) {
        const double expected = reference_activation(reference.activation, inputs[index]);
        ASSERT_NEAR(actual.at(index), expected, 1e-7 + (2e-6 * std::abs(expected))) << "input " << inputs[index];
      }
    }
  }
}

}  // namespace
}  // namespace tarn::test

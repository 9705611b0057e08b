// Runs a model: the file that the argument names, or else one built by hand.

#include <tarn/tarn.h>

#include <iostream>
#include <vector>

#include "check.h"

namespace {

tarn::Model build_example_model() {
  using tarn::PoolingInfo;
  using tarn::PoolingOp;
  return {
      .inputs = {{.name = "image", .info = {.shape = {1, 2, 4, 4}}}},
      .nodes = {{"halve", PoolingOp{{.size = {2, 2}, .stride = {2, 2}}}, {"image"}, {"small"}},
                {"summarise", PoolingOp{PoolingInfo::global(tarn::PoolingType::Average)}, {"small"}, {"features"}}},
      .outputs = {"features"},
  };
}

}  // namespace

int main(int argc, char** argv) {
  const tarn::Result<tarn::Model> model = argc > 1 ? tarn::Model::load(argv[1]) : build_example_model();
  check(model.status());
  const auto context = tarn::Context::create();
  check(context.status());

  tarn::Network network;
  check(network.configure(*model, *context));
  for (const tarn::Port& input : network.inputs()) {
    check(input.tensor.write(std::vector<float>(input.tensor.info().shape.elements(), 0.5F)));
  }
  check(network.run());
  for (const tarn::Port& output : network.outputs()) {
    std::vector<float> values(output.tensor.info().shape.elements());
    check(output.tensor.read(values));
    std::cout << to_string(output.tensor.info().shape) << ", starting with " << values[0] << '\n';
  }
}

// A Network behind C functions, for benchmarks/python/tarn_network.py. Each returns a message, empty on success.

#include <memory>
#include <span>
#include <string>

#include "tarn/network.h"

namespace {

const char* get_message(const tarn::Status& status) {
  static std::string message;
  message = status.message();
  return message.c_str();
}

tarn::Status open(tarn::Network& network, const char* path, int threads, const tarn::Dims& shape,
                  std::span<const float> input, std::span<float> output) {
  const auto context = tarn::Context::create({.threads = threads});
  if (!context.ok()) return context.status();
  const auto model = tarn::Model::load(path);
  if (!model.ok()) return model.status();
  tarn::Status status = network.configure(*model, *context, {.inputs = {{model->inputs.at(0).name, shape}}});
  if (status.ok()) status = network.inputs()[0].tensor.import_memory(input);
  if (status.ok()) status = network.outputs()[0].tensor.import_memory(output);
  return status;
}

}  // namespace

extern "C" {

// The input is one RGB image, channels first. The network lasts as long as the process.
TARN_API const char* tarn_open(tarn::Network** network, const char* path, int threads, const float* input, int side,
                               float* output, int classes) {
  auto made = std::make_unique<tarn::Network>();
  const tarn::Dims shape{1, 3, side, side};
  const tarn::Status status = open(*made, path, threads, shape, {input, static_cast<std::size_t>(shape.elements())},
                                   {output, static_cast<std::size_t>(classes)});
  *network = made.release();
  return get_message(status);
}

TARN_API const char* tarn_run(tarn::Network* network) { return get_message(network->run()); }
}

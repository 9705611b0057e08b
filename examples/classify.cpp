// Classifies a photograph with a model that from_hub.py saved: classify MODEL LABELS IMAGE [cpu|gles].
// With no arguments it runs the small model in examples/shapes, from the repository's root. It needs stb_image.

#include <tarn/tarn.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "check.h"

#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#endif
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb/stb_image.h>

namespace {

// The preprocessing of resnet18.a1_in1k. from_hub.py prints these for other models.
constexpr double kCrop = 0.95;
constexpr tarn::FrameToTensorInfo kNormalization{.mean = {123.675F, 116.28F, 103.53F},
                                                 .scale = {1 / 58.395F, 1 / 57.12F, 1 / 57.375F}};

// Fills the network's input with a centre crop of the image.
void load_image(const char* path, const tarn::Context& context, const tarn::Tensor& input) {
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(stbi_load(path, &width, &height, nullptr, 3), stbi_image_free);
  if (!pixels) stop(std::string(path) + ": " + stbi_failure_reason());
  const std::span bytes(pixels.get(), std::size_t{3} * width * height);
  const tarn::Frame frame{.format = tarn::PixelFormat::RGB, .width = width, .height = height, .planes = {{{bytes}}}};
  const int side = static_cast<int>(std::lround(std::min(width, height) * kCrop));

  // Resizing alone would skip most pixels of a large photograph, so each input pixel is an average of several samples.
  tarn::TensorInfo fine = input.info();
  if (fine.shape.size() != 4 || fine.shape[1] != 3) stop("the model's input must be RGB, with channels first");
  const std::int64_t samples = 1 + ((side - 1) / (2 * fine.shape[2]));
  fine.shape[2] *= samples;
  fine.shape[3] *= samples;
  const tarn::Tensor sampled(context, fine);
  check(sampled.allocate());

  tarn::FrameToTensor convert;
  check(convert.configure(sampled, kNormalization));
  check(convert.set_frame(frame, {.crop = tarn::Rect{(width - side) / 2, (height - side) / 2, side, side}}).status());
  check(convert.run());
  tarn::PoolingLayer average;
  check(average.configure(
      sampled, input, {.type = tarn::PoolingType::Average, .size = {samples, samples}, .stride = {samples, samples}}));
  check(average.run());
}

std::vector<std::string> read_lines(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

// The scores are logits, and softmax makes them probabilities.
void print_best(const std::vector<float>& scores, const std::vector<std::string>& labels) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](std::size_t i) { return scores[i]; });
  const auto weight = [&](std::size_t i) { return std::exp(scores[i] - scores[order[0]]); };
  float total = 0;
  for (const std::size_t i : order) total += weight(i);
  order.resize(std::min<std::size_t>(order.size(), 3));
  for (const std::size_t i : order) std::printf("%.3f  %s\n", weight(i) / total, labels[i].c_str());
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.empty()) {
    arguments = {"examples/shapes/shapes.onnx", "examples/shapes/labels.txt", "examples/shapes/star.png"};
  }
  if (arguments.size() == 3) arguments.emplace_back("cpu");
  if (arguments.size() != 4 || (arguments[3] != "cpu" && arguments[3] != "gles")) {
    stop("usage: classify MODEL LABELS IMAGE [cpu|gles]");
  }

  const auto model = tarn::Model::load(arguments[0]);
  check(model.status());
  const auto context =
      tarn::Context::create({.backend = arguments[3] == "gles" ? tarn::Backend::Gles : tarn::Backend::Cpu});
  check(context.status());
  tarn::Network network;
  check(network.configure(*model, *context));
  if (network.inputs().size() != 1 || network.outputs().size() != 1) stop("a classifier has one input and one output");

  const tarn::Tensor& output = network.outputs()[0].tensor;
  std::vector<float> scores(output.info().shape.elements());
  const std::vector<std::string> labels = read_lines(arguments[1]);
  if (labels.size() != scores.size()) stop(arguments[1] + " needs " + std::to_string(scores.size()) + " lines");

  load_image(arguments[2].c_str(), *context, network.inputs()[0].tensor);
  check(network.run());
  check(output.read(scores));
  print_best(scores, labels);
}

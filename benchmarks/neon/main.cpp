// Runs every variant of a layer in a marked region: PROGRAM CASE DIRECTORY. It reads DIRECTORY/input, and for the nth
// variant it writes DIRECTORY/n and prints the implementation and the variant.
//
// CASE is the name of one of the sixteen pooling layers, or "convolution" and the numbers that run_convolution() reads.

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>

#include "benchmarks/neon/implementations.h"
#include "benchmarks/neon/marker.h"
#include "core/error.h"

namespace tarn::bench {
namespace {

Block read_block(const std::string& path, const TensorInfo& info) {
  Block block = allocate_block(info.bytes());
  std::ifstream file(path, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(block.get()), static_cast<std::streamsize>(info.bytes()))) {
    throw_invalid_argument("cannot read {}", path);
  }
  return block;
}

// Owns the output, which the variants share.
class Counter {
 public:
  Counter(std::string directory, const TensorInfo& output)
      : directory_(std::move(directory)), bytes_(output.bytes()), output_(allocate_block(bytes_)) {}

  [[nodiscard]] std::byte* output() const { return output_.get(); }

  void count(const Variant& variant, const std::string& name) {
    // The first call does what is done only once.
    variant.run();
    std::memset(output(), 0xFF, bytes_);
    lseek(-1, kRegionMarker, SEEK_SET);
    variant.run();
    lseek(-1, kRegionMarker, SEEK_SET);
    if (variant.fetch) variant.fetch();
    std::ofstream(directory_ + "/" + std::to_string(number_++), std::ios::binary)
        .write(reinterpret_cast<const char*>(output()), static_cast<std::streamsize>(bytes_));
    std::cout << name << '\n';
  }

 private:
  std::string directory_;
  std::size_t bytes_;
  Block output_;
  int number_ = 0;
};

void run_pooling(const std::string& name, const std::string& directory) {
  const std::vector<Case> cases = layer_cases();
  const auto test_case = std::ranges::find(cases, name, &Case::name);
  if (test_case == cases.end()) throw_invalid_argument("there is no such case");
  const Block input = read_block(directory + "/input", test_case->input);
  Counter counter(directory, test_case->output());

  std::vector<Peer> implementations;
  Conversions conversions;
  add_implementations(implementations, conversions);
  VariantFinder finder(conversions);
  for (const Peer& implementation : implementations) {
    for (const Variant& variant : finder.find_variants(implementation, *test_case, {input.get(), counter.output()})) {
      counter.count(variant, implementation.name + " (" + variant.name + ")");
    }
  }
}

// It also reads DIRECTORY/weights and DIRECTORY/bias.
void run_convolution(std::istream& numbers, const std::string& directory) {
  const auto next = [&] {
    std::string word;
    numbers >> word;
    return word;
  };
  const auto integer = [&] { return std::int64_t{std::stoll(next())}; };
  const auto shaped = [&] {
    return TensorInfo{{integer(), integer(), integer(), integer()}, DataType::F32, Layout::NHWC};
  };
  Convolution layer{.input = shaped(), .weights = {shaped()}, .output = shaped()};
  layer.bias.info.shape = {layer.output.shape[3]};
  layer.info.stride = {integer(), integer()};
  layer.info.padding.begin = layer.info.padding.end = {integer(), integer()};
  layer.depthwise = integer() != 0;
  if (const std::string highest = next(); !highest.empty()) {
    layer.info.activation = {ActivationType::Clamp, {0, std::stof(highest)}};
  }

  const Block input = read_block(directory + "/input", layer.input);
  const Block weights = read_block(directory + "/weights", layer.weights.info);
  const Block bias = read_block(directory + "/bias", layer.bias.info);
  layer.weights.data = {weights.get(), layer.weights.info.bytes()};
  layer.bias.data = {bias.get(), layer.bias.info.bytes()};
  Counter counter(directory, layer.output);
  for (const Variant& variant : make_convolution_variants(layer, {input.get(), counter.output()})) {
    counter.count(variant, variant.name);
  }
}

}  // namespace
}  // namespace tarn::bench

int main(int argc, char** argv) {
  try {
    if (argc != 3) tarn::throw_invalid_argument("usage: PROGRAM CASE DIRECTORY");
    std::istringstream words(argv[1]);
    if (std::string first; words >> first && first == "convolution") {
      tarn::bench::run_convolution(words, argv[2]);
    } else {
      tarn::bench::run_pooling(argv[1], argv[2]);
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

// Runs Inception-v4's seven pooling layers on both backends, times them, and compares their results.
// With --cpu-only it leaves GLES out.

#include <tarn/tarn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "check.h"

namespace {

using namespace std::chrono_literals;

struct Layer {
  std::int64_t side;
  std::int64_t channels;
  tarn::PoolingType type;
};

constexpr std::array<Layer, 7> kLayers{{{147, 64, tarn::PoolingType::Max},
                                        {71, 192, tarn::PoolingType::Max},
                                        {35, 384, tarn::PoolingType::Average},
                                        {35, 384, tarn::PoolingType::Max},
                                        {17, 1024, tarn::PoolingType::Average},
                                        {17, 1024, tarn::PoolingType::Max},
                                        {8, 1536, tarn::PoolingType::Average}}};

// All are 3x3. The maxima halve the plane, and the averages keep its size.
tarn::PoolingInfo get_pooling_info(const Layer& layer) {
  if (layer.type == tarn::PoolingType::Max) return {.size = {3, 3}, .stride = {2, 2}, .rounding = tarn::Rounding::Ceil};
  return {.type = layer.type,
          .size = {3, 3},
          .padding = {.begin = {1, 1}, .end = {1, 1}},
          .rounding = tarn::Rounding::Ceil,
          .exclude_padding = true};
}

// Each run is waited for. The first, in which a GL driver may still be compiling, is left out.
double median_seconds(tarn::IFunction& function, const tarn::Context& context) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (const auto end = Clock::now() + 100ms; times.size() < 4 || Clock::now() < end;) {
    const auto start = Clock::now();
    check(function.run());
    check(context.sync());
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::sort(times.begin() + 1, times.end());
  return times[times.size() / 2];
}

// Prints a row of the table, and returns the output.
template <typename T>
std::vector<T> run_layer(const tarn::Context& context, const tarn::TensorInfo& input_info,
                         const tarn::PoolingInfo& pooling, const std::vector<T>& values) {
  const auto output_info = tarn::PoolingLayer::output_info(input_info, pooling);
  check(output_info.status());
  const tarn::Tensor input(context, input_info);
  const tarn::Tensor output(context, *output_info);
  tarn::PoolingLayer layer;
  check(layer.configure(input, output, pooling));
  check(input.allocate());
  check(output.allocate());
  check(input.write(values));

  const double seconds = median_seconds(layer, context);
  const auto bytes = static_cast<double>(input_info.bytes() + output_info->bytes());
  std::string kernels = layer.describe();
  if (kernels.ends_with('\n')) kernels.pop_back();
  std::ranges::replace(kernels, '\n', ';');
  std::printf("  %s %-4s %9.3f ms %7.1f GB/s  %s\n", std::string(to_string(input_info.type)).c_str(),
              std::string(to_string(context.backend())).c_str(), seconds * 1e3, bytes / seconds / 1e9, kernels.c_str());

  std::vector<T> result(output_info->shape.elements());
  check(output.read(result));
  return result;
}

// Whether the backends agree. With values in [-1, 1], each one's averages are within `error` of the true ones.
template <typename T>
bool compare_backends(const std::vector<tarn::Context>& contexts, const Layer& layer, float error) {
  const tarn::TensorInfo input{.shape = {1, layer.side, layer.side, layer.channels},
                               .type = *tarn::data_type_of<T>(),
                               .layout = tarn::Layout::NHWC};
  std::minstd_rand random;
  std::uniform_int_distribution<int> steps(-10000, 10000);
  std::vector<T> values(input.shape.elements());
  for (T& value : values) value = static_cast<float>(steps(random)) / 10000;

  const std::vector<T> cpu = run_layer(contexts.front(), input, get_pooling_info(layer), values);
  if (contexts.size() == 1) return true;
  const std::vector<T> gles = run_layer(contexts.back(), input, get_pooling_info(layer), values);
  const float allowed = layer.type == tarn::PoolingType::Max ? 0 : 2 * error;
  const bool agree = std::ranges::equal(cpu, gles, [&](float a, float b) { return std::abs(a - b) <= allowed; });
  std::printf("  %s the backends %s\n", std::string(to_string(input.type)).c_str(), agree ? "agree" : "DISAGREE");
  return agree;
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<tarn::Backend> backends{tarn::Backend::Cpu, tarn::Backend::Gles};
  if (argc > 1 && std::string(argv[1]) == "--cpu-only") backends.pop_back();

  std::vector<tarn::Context> contexts;
  for (const tarn::Backend backend : backends) {
    const auto context = tarn::Context::create({.backend = backend});
    if (!context.ok()) {
      std::fprintf(stderr, "%s\n", context.status().message().c_str());
      break;
    }
    contexts.push_back(*context);
    for (const auto& [name, value] : context->properties()) {
      if (name == "target" || name == "threads" || name == "renderer") {
        std::printf("%s %s: %s\n", std::string(to_string(backend)).c_str(), name.c_str(), value.c_str());
      }
      if (name == "software renderer" && value == "yes")
        std::puts("That is software: its times say nothing of a GPU's.");
    }
  }
  if (contexts.empty()) return 1;

  bool agree = true;
  for (const Layer& layer : kLayers) {
    std::printf("\n%s NHWC, %s 3x3\n", to_string(tarn::Dims{layer.side, layer.side, layer.channels}).c_str(),
                std::string(to_string(layer.type)).c_str());
    agree &= compare_backends<float>(contexts, layer, 2e-5F);
    agree &= compare_backends<tarn::Half>(contexts, layer, 1e-3F);
  }
  if (contexts.size() < backends.size()) std::puts("\nGLES is unavailable, so only the CPU ran.");
  return agree && contexts.size() == backends.size() ? 0 : 1;
}

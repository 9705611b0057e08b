// Measures what Network::run costs beyond the function that it runs, on a layer so small that the overhead dominates.

#include <tarn/tarn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#include "check.h"

namespace {

double nanoseconds_per_run(tarn::IFunction& function, const tarn::Context& context) {
  constexpr int kRuns = 20;
  const auto start = std::chrono::steady_clock::now();
  for (int run = 0; run < kRuns; ++run) check(function.run());
  check(context.sync());
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / kRuns;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void compare(const tarn::Context& context) {
  const tarn::PoolingInfo pooling{.size = {2, 2}, .stride = {2, 2}};
  const tarn::Model model{.inputs = {{"x", {.shape = {1, 1, 4, 8}}}},
                          .nodes = {{"pool", tarn::PoolingOp{pooling}, {"x"}, {"y"}}},
                          .outputs = {"y"}};
  tarn::Network network;
  check(network.configure(model, context));
  tarn::PoolingLayer layer;
  check(layer.configure(network.inputs()[0].tensor, network.outputs()[0].tensor, pooling));

  std::vector<double> bare;
  std::vector<double> extra;
  for (int round = 0; round < 1001; ++round) {
    bare.push_back(nanoseconds_per_run(layer, context));
    extra.push_back(nanoseconds_per_run(network, context) - bare.back());
  }
  std::printf("%s: the function takes %.0f ns, and the network %+.0f ns\n",
              context.backend() == tarn::Backend::Cpu ? "cpu" : "gles", median(bare), median(extra));
}

}  // namespace

int main() {
  for (const tarn::Backend backend : {tarn::Backend::Cpu, tarn::Backend::Gles}) {
    if (const auto context = tarn::Context::create({.backend = backend}); context.ok()) {
      compare(*context);
    } else {
      std::puts(context.status().message().c_str());
    }
  }
}

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tarn/tarn.h"

namespace tarn::test {

// The calls that create, validate, configure and run one function or Network.
struct StressJob {
  using Tensors = std::span<const Tensor>;

  std::string name;
  // The inputs, then the outputs. A Network has none here, because it creates its own.
  std::vector<TensorInfo> tensors;
  std::size_t inputs;
  std::function<std::unique_ptr<IFunction>()> make;
  std::function<Status(const Context&)> validate;
  std::function<Status(IFunction&, const Context&, Tensors)> configure;
  std::function<Status(IFunction&)> run = &IFunction::run;
  // Whether each output pixel depends only on nearby input pixels, so that a periodic input gives a periodic output.
  bool is_local = true;
};

// Returns jobs for every operator in the registry, for FrameToTensor and, last, for a small CNN. They work on NHWC
// images of `shape`, whose height and width are even. No memory of that size is allocated until a job is used.
std::vector<StressJob> make_function_jobs(const Dims& shape);
// Also includes an ONNX and an Arm NN file, which configure() loads.
std::vector<StressJob> make_all_jobs(const Dims& shape);

}  // namespace tarn::test

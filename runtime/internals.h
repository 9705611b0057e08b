#pragma once

#include <memory>

#include "core/tensor_layout.h"
#include "runtime/device.h"
#include "tarn/function.h"
#include "tarn/tensor.h"

namespace tarn {

struct Tensor::State {
  Context context;
  TensorInfo info;
  // The tensor's views share this. It is null if `info` is invalid.
  std::shared_ptr<Memory> memory;
  // The number of bytes that the base tensor needs.
  std::size_t memory_bytes = 0;
  bool is_view = false;
};

// Gives the library access to the private members of its public handles.
struct Internals {
  using TensorState = Tensor::State;

  static Context context(std::shared_ptr<Device> device) { return Context(std::move(device)); }
  static Device& device(const Context& context) { return *context.device_; }
  static const std::shared_ptr<Device>& owner(const Context& context) { return context.device_; }
  // Throws if the handle is empty or its TensorInfo is invalid. Error messages call the tensor `operand_name`.
  static const TensorState& state(const Tensor& tensor, std::string_view operand_name);
  // Unlike Tensor's constructor, this throws if it fails.
  static Tensor make_tensor(TensorState state) {
    Tensor tensor;
    tensor.state_ = std::make_shared<TensorState>(std::move(state));
    return tensor;
  }
  static std::unique_ptr<BoundPlan>& plan(Function& function) { return function.plan_; }
};

}  // namespace tarn

// Debian 13's Arm Compute Library and XNNPACK. Each may use the other's transposition.

#include <arm_compute/runtime/FunctionDescriptors.h>
#include <arm_compute/runtime/NEON/functions/NEDepthwiseConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEGEMMConv2d.h>
#include <arm_compute/runtime/NEON/functions/NEGEMMConvolutionLayer.h>
#include <arm_compute/runtime/NEON/functions/NEWinogradConvolutionLayer.h>
#include <arm_compute/runtime/Scheduler.h>

#include <cmath>
#include <cstring>

#include "benchmarks/neon/implementations.h"
#include "benchmarks/neon/peers/compute_library.h"
#include "core/error.h"
#include "core/tensor_layout.h"

// In quotes, so that it is not the host's.
#include "xnnpack.h"

namespace tarn::bench {
namespace {

void check(xnn_status status) {
  if (status != xnn_status_success) throw_invalid_argument("XNNPACK failed with status {}", static_cast<int>(status));
}

// An operator and its workspace.
class Operator {
 public:
  Operator() = default;
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  ~Operator() { xnn_delete_operator(handle); }

  void* workspace() { return (workspace_ = allocate_block(workspace_bytes)).get(); }

  xnn_operator_t handle = nullptr;
  std::size_t workspace_bytes = 0;
  std::size_t workspace_alignment = 0;

 private:
  Block workspace_;
};

Run runner(const std::shared_ptr<Operator>& op) {
  return [op] { xnn_run_operator(op->handle, nullptr); };
}

Variant make_window_variant(const Case& test_case, const Addresses& addresses) {
  const PoolingInfo info = *get_explicit_pooling(test_case);
  const auto op = std::make_shared<Operator>();
  const auto create = [&](auto function, auto... rest) {
    const std::int64_t pad = info.padding.begin[0];
    check(function(pad, pad, pad, pad, info.size[0], info.size[1], info.stride[0], info.stride[1], rest..., 0,
                   &op->handle));
  };
  const auto reshape = [&](auto function, auto... workspace) {
    const Dims& shape = test_case.input.shape;
    check(function(op->handle, shape[0], shape[1], shape[2], shape[3], shape[3], shape[3], workspace..., nullptr,
                   nullptr, nullptr));
  };
  const auto setup = [&]<typename Element>(Element, auto function, auto... workspace) {
    check(function(op->handle, workspace..., reinterpret_cast<const Element*>(addresses.input),
                   reinterpret_cast<Element*>(addresses.output)));
  };

  const auto [scale, zero] = test_case.input.quantization;
  const bool is_f32 = test_case.input.type == DataType::F32;
  if (info.type == PoolingType::Max && is_f32) {
    create(xnn_create_max_pooling2d_nhwc_f32, 1, 1, -INFINITY, INFINITY);
    reshape(xnn_reshape_max_pooling2d_nhwc_f32);
    setup(float{}, xnn_setup_max_pooling2d_nhwc_f32);
  } else if (info.type == PoolingType::Max) {
    create(xnn_create_max_pooling2d_nhwc_u8, 1, 1, 0, 255);
    reshape(xnn_reshape_max_pooling2d_nhwc_u8);
    setup(std::uint8_t{}, xnn_setup_max_pooling2d_nhwc_u8);
  } else if (is_f32) {
    create(xnn_create_average_pooling2d_nhwc_f32, -INFINITY, INFINITY);
    reshape(xnn_reshape_average_pooling2d_nhwc_f32, &op->workspace_bytes, &op->workspace_alignment);
    setup(float{}, xnn_setup_average_pooling2d_nhwc_f32, op->workspace());
  } else {
    create(xnn_create_average_pooling2d_nhwc_qu8, zero, scale, zero, scale, 0, 255);
    reshape(xnn_reshape_average_pooling2d_nhwc_qu8, &op->workspace_bytes, &op->workspace_alignment);
    setup(std::uint8_t{}, xnn_setup_average_pooling2d_nhwc_qu8, op->workspace());
  }
  return {"pooling", runner(op)};
}

Variant make_mean_variant(const Case& test_case, const Addresses& addresses) {
  const auto op = std::make_shared<Operator>();
  const xnn_quantization_params quantization{test_case.input.quantization.zero_point,
                                             test_case.input.quantization.scale};
  const xnn_datatype type = test_case.input.type == DataType::F32 ? xnn_datatype_fp32 : xnn_datatype_quint8;
  const std::vector<std::size_t> shape(test_case.input.shape.begin(), test_case.input.shape.end());
  const auto first = static_cast<std::int64_t>(first_spatial_axis(test_case.input));
  const std::array axes{first, first + 1};
  check(xnn_create_reduce_nd(xnn_reduce_mean, type, &quantization, &quantization, 0, &op->handle));
  check(xnn_reshape_reduce_nd(op->handle, axes.size(), axes.data(), shape.size(), shape.data(), &op->workspace_bytes,
                              &op->workspace_alignment, nullptr));
  // In F32 it asks for a workspace, and crashes if it gets one.
  check(xnn_setup_reduce_nd(op->handle, type == xnn_datatype_fp32 ? nullptr : op->workspace(), addresses.input,
                            addresses.output));
  return {"mean", runner(op)};
}

std::vector<Variant> make_xnnpack_variants(const Case& test_case, const Addresses& addresses) {
  std::vector<Variant> variants;
  if (test_case.input.layout == Layout::NHWC) variants.push_back(make_window_variant(test_case, addresses));
  if (test_case.pooling.size.empty()) variants.push_back(make_mean_variant(test_case, addresses));
  return variants;
}

Run xnnpack_transpose(const Transposition& matrices) {
  const auto op = std::make_shared<Operator>();
  const bool wide = matrices.type == DataType::F32;
  const std::array shape{static_cast<std::size_t>(matrices.rows), static_cast<std::size_t>(matrices.columns)};
  constexpr std::array<std::size_t, 2> kOrder{1, 0};
  check((wide ? xnn_create_transpose_nd_x32 : xnn_create_transpose_nd_x8)(0, &op->handle));
  check((wide ? xnn_reshape_transpose_nd_x32 : xnn_reshape_transpose_nd_x8)(op->handle, 2, shape.data(), kOrder.data(),
                                                                            nullptr));
  check((wide ? xnn_setup_transpose_nd_x32 : xnn_setup_transpose_nd_x8)(op->handle, matrices.input, matrices.output));
  return runner(op);
}

Variant xnnpack_convolution(const Convolution& layer, const Addresses& addresses) {
  const auto op = std::make_shared<Operator>();
  const Dims& shape = layer.input.shape;
  const Dims& window = layer.weights.info.shape;
  const Dims& pad = layer.info.padding.begin;
  const std::int64_t groups = layer.depthwise ? shape[3] : 1;
  const std::int64_t outputs = layer.output.shape[3];
  const auto floats = [](const std::byte* bytes) { return reinterpret_cast<const float*>(bytes); };
  check(xnn_create_convolution2d_nhwc_f32(
      pad[0], pad[1], pad[0], pad[1], window[1], window[2], layer.info.stride[0], layer.info.stride[1], 1, 1, groups,
      shape[3] / groups, outputs / groups, shape[3], outputs, floats(layer.weights.data.data()),
      floats(layer.bias.data.data()), layer.info.activation.bounds.min, layer.info.activation.bounds.max,
      layer.depthwise ? XNN_FLAG_DEPTHWISE_CONVOLUTION : 0, nullptr, nullptr, &op->handle));
  check(xnn_reshape_convolution2d_nhwc_f32(op->handle, shape[0], shape[1], shape[2], &op->workspace_bytes,
                                           &op->workspace_alignment, nullptr, nullptr, nullptr));
  check(xnn_setup_convolution2d_nhwc_f32(op->handle, op->workspace(), floats(addresses.input),
                                         reinterpret_cast<float*>(addresses.output)));
  return {"XNNPACK 2024-11", runner(op)};
}

// Adds a variant through one of Arm Compute Library's functions, if it takes the layer with these options.
template <typename Function, typename... Options>
void add_acl_convolution(std::vector<Variant>& variants, const std::string& name, const Convolution& layer,
                         const Addresses& addresses, const Options&... options) {
  struct WithWeights : Configured<Function> {
    using Configured<Function>::Configured;
    acl::Tensor weights;
    acl::Tensor bias;
  };
  const auto all = std::make_shared<WithWeights>(layer.input, layer.output);
  for (const auto& [tensor, source] : {std::pair{&all->weights, layer.weights}, {&all->bias, layer.bias}}) {
    acl::TensorInfo info = describe(source.info);
    info.set_tensor_shape(acl::TensorShape(info.tensor_shape()).set(0, info.dimension(0)));
    tensor->allocator()->init(info);
    tensor->allocator()->allocate();
    std::memcpy(tensor->buffer(), source.data.data(), source.data.size());
  }
  if (!Function::validate(all->input.info(), all->weights.info(), all->bias.info(), all->output.info(), options...)) {
    return;
  }
  all->function.configure(&all->input, &all->weights, &all->bias, &all->output, options...);
  if (!all->import(addresses.input, addresses.output))
    throw_invalid_argument("Arm Compute Library pads the tensors of {}", name);
  variants.push_back({"ACL 24.11 (" + name + ")", [all] { all->function.run(); }});
}

acl::ActivationLayerInfo acl_activation(const Activation& activation) {
  using Kind = acl::ActivationLayerInfo::ActivationFunction;
  if (activation.type == ActivationType::Identity) return {};
  if (std::isinf(activation.bounds.max)) return {Kind::RELU};
  return {Kind::BOUNDED_RELU, activation.bounds.max};
}

}  // namespace

std::vector<Variant> make_convolution_variants(const Convolution& layer, const Addresses& addresses) {
  check(xnn_initialize(nullptr));
  acl::Scheduler::set(acl::Scheduler::Type::ST);
  const ConvolutionInfo& info = layer.info;
  const acl::PadStrideInfo steps(info.stride[1], info.stride[0], info.padding.begin[1], info.padding.begin[0]);
  const acl::ActivationLayerInfo activation = acl_activation(info.activation);
  const acl::Size2D undilated(1, 1);
  std::vector variants{xnnpack_convolution(layer, addresses)};
  if (layer.depthwise) {
    add_acl_convolution<acl::NEDepthwiseConvolutionLayer>(variants, "depthwise", layer, addresses, steps, 1,
                                                          activation);
    return variants;
  }
  add_acl_convolution<acl::NEGEMMConvolutionLayer>(variants, "GEMM", layer, addresses, steps, acl::WeightsInfo(),
                                                   undilated, activation);
  // Without a window, it is the variant above.
  if (layer.weights.info.shape[1] * layer.weights.info.shape[2] == 1) return variants;
  add_acl_convolution<acl::NEGEMMConv2d>(variants, "indirect GEMM", layer, addresses,
                                         acl::Conv2dInfo(steps, undilated, activation, false, 1));
  add_acl_convolution<acl::NEWinogradConvolutionLayer>(variants, "Winograd", layer, addresses, steps, activation, true);
  return variants;
}

void add_implementations(std::vector<Peer>& implementations, Conversions& conversions) {
  check(xnn_initialize(nullptr));
  implementations = {compute_library("24.11"), {"XNNPACK 2024-11", make_xnnpack_variants}};
  conversions.transposers = {compute_library_transposer(), {"XNNPACK transposes", xnnpack_transpose}};
}

}  // namespace tarn::bench

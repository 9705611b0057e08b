#include "tarn/matrix.h"

#include "runtime/functions/operator_function.h"

namespace tarn {
namespace {

constexpr LayerApi kFullyConnectedApi{"FullyConnectedLayer"};
constexpr LayerApi kMatrixProductApi{"MatrixProduct"};

}  // namespace

FullyConnectedLayer::FullyConnectedLayer() noexcept : Function(kFullyConnectedApi.name) {}

Result<TensorInfo> FullyConnectedLayer::output_info(const TensorInfo& input, const TensorInfo& weights) {
  return kFullyConnectedApi.infer_output(op::FullyConnected{}, {input, weights});
}

Status FullyConnectedLayer::validate(const TensorInfo& input, const TensorInfo& weights, const TensorInfo& bias,
                                     const TensorInfo& output, const FullyConnectedInfo& info,
                                     const std::optional<Context>& context) {
  return kFullyConnectedApi.validate(op::FullyConnected{info}, {input, weights, bias}, {output}, context);
}

Status FullyConnectedLayer::configure(const Tensor& input, const Weights& weights, const Weights& bias,
                                      const Tensor& output, const FullyConnectedInfo& info) {
  return kFullyConnectedApi.configure(*this, op::FullyConnected{info}, {input, weights, bias}, {output});
}

MatrixProduct::MatrixProduct() noexcept : Function(kMatrixProductApi.name) {}

Result<TensorInfo> MatrixProduct::output_info(const TensorInfo& left, const TensorInfo& right) {
  return kMatrixProductApi.infer_output(op::MatrixMultiply{}, {left, right});
}

Status MatrixProduct::validate(const TensorInfo& left, const TensorInfo& right, const TensorInfo& bias,
                               const TensorInfo& output, const Activation& activation,
                               const std::optional<Context>& context) {
  return kMatrixProductApi.validate(op::MatrixMultiply{activation}, {left, right, bias}, {output}, context);
}

Status MatrixProduct::configure(const Tensor& left, const Tensor& right, const Weights& bias, const Tensor& output,
                                const Activation& activation) {
  return kMatrixProductApi.configure(*this, op::MatrixMultiply{activation}, {left, right, bias}, {output});
}

}  // namespace tarn

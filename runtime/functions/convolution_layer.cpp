#include "core/error.h"
#include "runtime/functions/operator_function.h"

namespace tarn {
namespace {

constexpr LayerApi kConvolutionApi{"ConvolutionLayer"};
constexpr std::string_view kDepthwiseName = "DepthwiseConvolutionLayer";

}  // namespace

ConvolutionLayer::ConvolutionLayer() noexcept : Function(kConvolutionApi.name) {}

Result<TensorInfo> ConvolutionLayer::output_info(const TensorInfo& input, const TensorInfo& weights,
                                                 const ConvolutionInfo& info) {
  return kConvolutionApi.infer_output(op::Convolution{info}, {input, weights});
}

Status ConvolutionLayer::validate(const TensorInfo& input, const TensorInfo& weights, const TensorInfo& bias,
                                  const TensorInfo& output, const ConvolutionInfo& info,
                                  const std::optional<Context>& context) {
  return kConvolutionApi.validate(op::Convolution{info}, {input, weights, bias}, {output}, context);
}

Status ConvolutionLayer::validate_with_residual(const TensorInfo& input, const TensorInfo& weights,
                                                const TensorInfo& bias, const TensorInfo& residual,
                                                const TensorInfo& output, const ConvolutionInfo& info,
                                                const std::optional<Context>& context) {
  return kConvolutionApi.validate(op::Convolution{info}, {input, weights, bias, residual}, {output}, context);
}

Status ConvolutionLayer::configure(const Tensor& input, const Weights& weights, const Weights& bias,
                                   const Tensor& output, const ConvolutionInfo& info) {
  return kConvolutionApi.configure(*this, op::Convolution{info}, {input, weights, bias}, {output});
}

Status ConvolutionLayer::configure_with_residual(const Tensor& input, const Weights& weights, const Weights& bias,
                                                 const Tensor& residual, const Tensor& output,
                                                 const ConvolutionInfo& info) {
  return kConvolutionApi.configure(*this, op::Convolution{info}, {input, weights, bias, residual}, {output});
}

DepthwiseConvolutionLayer::DepthwiseConvolutionLayer() noexcept : Function(kDepthwiseName) {}

Result<TensorInfo> DepthwiseConvolutionLayer::output_info(const TensorInfo& input, const TensorInfo& weights,
                                                          const ConvolutionInfo& info) {
  return catch_as_status(kDepthwiseName, [&] {
    TensorInfo grouped_weights = weights;
    const op::Convolution convolution = make_depthwise_convolution(input, grouped_weights, info);
    return infer_outputs(convolution, std::array{input, grouped_weights}).front();
  });
}

Status DepthwiseConvolutionLayer::validate(const TensorInfo& input, const TensorInfo& weights, const TensorInfo& bias,
                                           const TensorInfo& output, const ConvolutionInfo& info,
                                           const std::optional<Context>& context) {
  return catch_as_status(kDepthwiseName, [&] {
    TensorInfo grouped_weights = weights;
    const op::Convolution convolution = make_depthwise_convolution(input, grouped_weights, info);
    validate_operator(convolution, std::array{input, grouped_weights, bias}, std::array{output}, context);
  });
}

Status DepthwiseConvolutionLayer::configure(const Tensor& input, const Weights& weights, const Weights& bias,
                                            const Tensor& output, const ConvolutionInfo& info) {
  return catch_as_status(kDepthwiseName, [&] {
    Weights grouped_weights = weights;
    const TensorInfo& input_info = Internals::state(input, "input").info;
    const op::Convolution convolution = make_depthwise_convolution(input_info, grouped_weights.info, info);
    const std::array<OperatorInput, 3> inputs{input, grouped_weights, bias};
    Internals::plan(*this) = bind_operator(convolution, inputs, std::array{output});
  });
}

}  // namespace tarn

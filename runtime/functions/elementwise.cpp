#include "tarn/elementwise.h"

#include "runtime/functions/operator_function.h"

namespace tarn {
namespace {

constexpr LayerApi kActivationApi{"ActivationLayer"};
constexpr LayerApi kUnaryApi{"UnaryLayer"};
constexpr LayerApi kArithmeticApi{"ArithmeticLayer"};
constexpr LayerApi kBatchNormalizationApi{"BatchNormalizationLayer"};
constexpr LayerApi kSoftmaxApi{"SoftmaxLayer"};
constexpr LayerApi kConversionApi{"ConversionLayer"};

}  // namespace

ActivationLayer::ActivationLayer() noexcept : Function(kActivationApi.name) {}

Status ActivationLayer::validate(const TensorInfo& input, const TensorInfo& output, const Activation& activation,
                                 const std::optional<Context>& context) {
  return kActivationApi.validate(op::Activate{activation}, {input}, {output}, context);
}

Status ActivationLayer::configure(const Tensor& input, const Tensor& output, const Activation& activation) {
  return kActivationApi.configure(*this, op::Activate{activation}, {input}, {output});
}

UnaryLayer::UnaryLayer() noexcept : Function(kUnaryApi.name) {}

Status UnaryLayer::validate(const TensorInfo& input, const TensorInfo& output, UnaryType type,
                            const std::optional<Context>& context) {
  return kUnaryApi.validate(op::Unary{type}, {input}, {output}, context);
}

Status UnaryLayer::configure(const Tensor& input, const Tensor& output, UnaryType type) {
  return kUnaryApi.configure(*this, op::Unary{type}, {input}, {output});
}

ArithmeticLayer::ArithmeticLayer() noexcept : Function(kArithmeticApi.name) {}

Result<TensorInfo> ArithmeticLayer::output_info(const TensorInfo& left, const TensorInfo& right) {
  return kArithmeticApi.infer_output(op::Arithmetic{}, {left, right});
}

Status ArithmeticLayer::validate(const TensorInfo& left, const TensorInfo& right, const TensorInfo& output,
                                 const ArithmeticInfo& info, const std::optional<Context>& context) {
  return kArithmeticApi.validate(op::Arithmetic{info}, {left, right}, {output}, context);
}

Status ArithmeticLayer::configure(const Tensor& left, const Tensor& right, const Tensor& output,
                                  const ArithmeticInfo& info) {
  return kArithmeticApi.configure(*this, op::Arithmetic{info}, {left, right}, {output});
}

BatchNormalizationLayer::BatchNormalizationLayer() noexcept : Function(kBatchNormalizationApi.name) {}

Status BatchNormalizationLayer::validate(const TensorInfo& input, const BatchNormalizationWeights& weights,
                                         const TensorInfo& output, const BatchNormalizationInfo& info,
                                         const std::optional<Context>& context) {
  const auto& [mean, variance, scale, bias] = weights;
  return kBatchNormalizationApi.validate(op::BatchNormalization{info},
                                         {input, mean.info, variance.info, scale.info, bias.info}, {output}, context);
}

Status BatchNormalizationLayer::configure(const Tensor& input, const BatchNormalizationWeights& weights,
                                          const Tensor& output, const BatchNormalizationInfo& info) {
  const auto& [mean, variance, scale, bias] = weights;
  return kBatchNormalizationApi.configure(*this, op::BatchNormalization{info}, {input, mean, variance, scale, bias},
                                          {output});
}

SoftmaxLayer::SoftmaxLayer() noexcept : Function(kSoftmaxApi.name) {}

Status SoftmaxLayer::validate(const TensorInfo& input, const TensorInfo& output, const SoftmaxInfo& info,
                              const std::optional<Context>& context) {
  return kSoftmaxApi.validate(op::Softmax{info}, {input}, {output}, context);
}

Status SoftmaxLayer::configure(const Tensor& input, const Tensor& output, const SoftmaxInfo& info) {
  return kSoftmaxApi.configure(*this, op::Softmax{info}, {input}, {output});
}

ConversionLayer::ConversionLayer() noexcept : Function(kConversionApi.name) {}

Status ConversionLayer::validate(const TensorInfo& input, const TensorInfo& output,
                                 const std::optional<Context>& context) {
  return kConversionApi.validate(op::Conversion{output.type, output.quantization}, {input}, {output}, context);
}

Status ConversionLayer::configure(const Tensor& input, const Tensor& output) {
  const TensorInfo& info = output.info();
  return kConversionApi.configure(*this, op::Conversion{info.type, info.quantization}, {input}, {output});
}

}  // namespace tarn

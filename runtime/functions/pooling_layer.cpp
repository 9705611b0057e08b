#include "runtime/functions/operator_function.h"
#include "tarn/mean.h"
#include "tarn/pooling.h"

namespace tarn {
namespace {

constexpr LayerApi kPoolingApi{"PoolingLayer"};
constexpr LayerApi kMeanApi{"MeanLayer"};

}  // namespace

PoolingLayer::PoolingLayer() noexcept : Function(kPoolingApi.name) {}

Result<TensorInfo> PoolingLayer::output_info(const TensorInfo& input, const PoolingInfo& info) {
  return kPoolingApi.infer_output(op::Pooling{info}, {input});
}

Result<TensorInfo> PoolingLayer::indices_info(const TensorInfo& input, const PoolingInfo& info) {
  return kPoolingApi.infer_output(op::Pooling{.info = info, .has_indices = true}, {input}, 1);
}

Status PoolingLayer::validate(const TensorInfo& input, const TensorInfo& output, const PoolingInfo& info,
                              const std::optional<Context>& context) {
  return kPoolingApi.validate(op::Pooling{info}, {input}, {output}, context);
}

Status PoolingLayer::validate(const TensorInfo& input, const TensorInfo& output, const TensorInfo& indices,
                              const PoolingInfo& info, const std::optional<Context>& context) {
  return kPoolingApi.validate(op::Pooling{.info = info, .has_indices = true}, {input}, {output, indices}, context);
}

Status PoolingLayer::configure(const Tensor& input, const Tensor& output, const PoolingInfo& info) {
  return kPoolingApi.configure(*this, op::Pooling{info}, {input}, {output});
}

Status PoolingLayer::configure(const Tensor& input, const Tensor& output, const Tensor& indices,
                               const PoolingInfo& info) {
  return kPoolingApi.configure(*this, op::Pooling{.info = info, .has_indices = true}, {input}, {output, indices});
}

MeanLayer::MeanLayer() noexcept : Function(kMeanApi.name) {}

Result<TensorInfo> MeanLayer::output_info(const TensorInfo& input, bool keep_axes) {
  return kMeanApi.infer_output(op::SpatialMean{keep_axes}, {input});
}

Status MeanLayer::validate(const TensorInfo& input, const TensorInfo& output, const std::optional<Context>& context) {
  return kMeanApi.validate(op::SpatialMean{}, {input}, {output}, context);
}

Status MeanLayer::configure(const Tensor& input, const Tensor& output) {
  return kMeanApi.configure(*this, op::SpatialMean{}, {input}, {output});
}

}  // namespace tarn

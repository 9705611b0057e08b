#include "runtime/functions/operator_function.h"
#include "tarn/max_unpooling.h"

namespace tarn {
namespace {

constexpr LayerApi kMaxUnpoolingApi{"MaxUnpoolingLayer"};

}  // namespace

MaxUnpoolingLayer::MaxUnpoolingLayer() noexcept : Function(kMaxUnpoolingApi.name) {}

Result<TensorInfo> MaxUnpoolingLayer::output_info(const TensorInfo& input, const UnpoolingInfo& info) {
  const TensorInfo indices{.shape = input.shape, .type = DataType::S32, .layout = input.layout};
  return kMaxUnpoolingApi.infer_output(op::MaxUnpooling{info}, {input, indices});
}

Status MaxUnpoolingLayer::validate(const TensorInfo& input, const TensorInfo& indices, const TensorInfo& output,
                                   const UnpoolingInfo& info, const std::optional<Context>& context) {
  return kMaxUnpoolingApi.validate(op::MaxUnpooling{info}, {input, indices}, {output}, context);
}

Status MaxUnpoolingLayer::configure(const Tensor& input, const Tensor& indices, const Tensor& output,
                                    const UnpoolingInfo& info) {
  return kMaxUnpoolingApi.configure(*this, op::MaxUnpooling{info}, {input, indices}, {output});
}

}  // namespace tarn

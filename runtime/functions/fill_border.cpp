#include "tarn/fill_border.h"

#include "runtime/functions/operator_function.h"

namespace tarn {
namespace {

constexpr LayerApi kFillBorderApi{"FillBorder"};

}  // namespace

FillBorder::FillBorder() noexcept : Function(kFillBorderApi.name) {}

Status FillBorder::validate(const TensorInfo& tensor, const FillBorderInfo& info,
                            const std::optional<Context>& context) {
  return kFillBorderApi.validate(op::FillBorder{info}, {tensor}, {}, context);
}

Status FillBorder::configure(const Tensor& tensor, const FillBorderInfo& info) {
  return kFillBorderApi.configure(*this, op::FillBorder{info}, {tensor}, {});
}

}  // namespace tarn

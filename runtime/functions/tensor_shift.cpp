#include "tarn/tensor_shift.h"

#include "core/error.h"
#include "core/tensor_validation.h"
#include "runtime/functions/operator_function.h"

namespace tarn {
namespace {

constexpr std::string_view kTensorShiftName = "TensorShift";

}  // namespace

TensorShift::TensorShift() noexcept : Function(kTensorShiftName) {}

// Unlike op::Copy, this layer requires equal layouts.
Status TensorShift::validate(const TensorInfo& input, const TensorInfo& output, const std::optional<Context>& context) {
  return catch_as_status(kTensorShiftName, [&] {
    validate_operator(op::Copy{}, {&input, 1}, {&output, 1}, context);
    check_same_format(input, output, "output");
  });
}

Status TensorShift::configure(const Tensor& input, const Tensor& output) {
  return catch_as_status(kTensorShiftName, [&] {
    auto bound_plan = bind_operator(op::Copy{}, std::array{OperatorInput(input)}, {&output, 1});
    check_same_format(input.info(), output.info(), "output");
    Internals::plan(*this) = std::move(bound_plan);
  });
}

}  // namespace tarn

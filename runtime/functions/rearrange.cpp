#include "tarn/rearrange.h"

#include <utility>

#include "core/error.h"
#include "core/tensor_validation.h"
#include "core/views.h"
#include "runtime/functions/operator_function.h"

namespace tarn {
namespace {

// These layers allocate to build their operator or operand list, so they catch exceptions themselves.
constexpr std::string_view kConcatenateName = "ConcatenateLayer";
constexpr std::string_view kSplitName = "SplitLayer";
constexpr std::string_view kGatherName = "GatherLayer";

constexpr LayerApi kSliceApi{"SliceLayer"};
constexpr LayerApi kPadApi{"PadLayer"};
constexpr LayerApi kTransposeApi{"TransposeLayer"};
constexpr LayerApi kReshapeApi{"ReshapeLayer"};
constexpr LayerApi kResizeApi{"ResizeLayer"};

op::Split make_split(std::span<const TensorInfo> outputs, int axis) {
  op::Split split{axis};
  for (const TensorInfo& output : outputs)
    split.sizes.push_back(output.shape[normalize_axis(axis, output.shape.size())]);
  return split;
}

}  // namespace

ConcatenateLayer::ConcatenateLayer() noexcept : Function(kConcatenateName) {}

Result<TensorInfo> ConcatenateLayer::output_info(std::span<const TensorInfo> inputs, int axis) {
  return catch_as_status(kConcatenateName, [&] { return infer_outputs(op::Concatenate{axis}, inputs)[0]; });
}

Status ConcatenateLayer::validate(std::span<const TensorInfo> inputs, const TensorInfo& output, int axis,
                                  const std::optional<Context>& context) {
  return catch_as_status(kConcatenateName,
                         [&] { validate_operator(op::Concatenate{axis}, inputs, {&output, 1}, context); });
}

Status ConcatenateLayer::configure(std::span<const Tensor> inputs, const Tensor& output, int axis) {
  return catch_as_status(kConcatenateName, [&] {
    const std::vector<OperatorInput> operator_inputs(inputs.begin(), inputs.end());
    Internals::plan(*this) = bind_operator(op::Concatenate{axis}, operator_inputs, {&output, 1});
  });
}

SplitLayer::SplitLayer() noexcept : Function(kSplitName) {}

Result<std::vector<TensorInfo>> SplitLayer::output_info(const TensorInfo& input, std::span<const std::int64_t> sizes,
                                                        int axis) {
  return catch_as_status(kSplitName,
                         [&] { return infer_outputs(op::Split{axis, {sizes.begin(), sizes.end()}}, {&input, 1}); });
}

Status SplitLayer::validate(const TensorInfo& input, std::span<const TensorInfo> outputs, int axis,
                            const std::optional<Context>& context) {
  return catch_as_status(kSplitName,
                         [&] { validate_operator(make_split(outputs, axis), {&input, 1}, outputs, context); });
}

Status SplitLayer::configure(const Tensor& input, std::span<const Tensor> outputs, int axis) {
  return catch_as_status(kSplitName, [&] {
    std::vector<TensorInfo> infos;
    for (const Tensor& output : outputs) infos.push_back(Internals::state(output, "an output").info);
    Internals::plan(*this) = bind_operator(make_split(infos, axis), std::array{OperatorInput(input)}, outputs);
  });
}

GatherLayer::GatherLayer() noexcept : Function(kGatherName) {}

Result<TensorInfo> GatherLayer::output_info(const TensorInfo& input, const GatherInfo& info) {
  return catch_as_status(kGatherName, [&] { return infer_outputs(op::Gather{info}, {&input, 1})[0]; });
}

Status GatherLayer::validate(const TensorInfo& input, const TensorInfo& output, const GatherInfo& info,
                             const std::optional<Context>& context) {
  return catch_as_status(kGatherName, [&] { validate_operator(op::Gather{info}, {&input, 1}, {&output, 1}, context); });
}

Status GatherLayer::configure(const Tensor& input, const Tensor& output, const GatherInfo& info) {
  return catch_as_status(kGatherName, [&] {
    Internals::plan(*this) = bind_operator(op::Gather{info}, std::array{OperatorInput(input)}, {&output, 1});
  });
}

SliceLayer::SliceLayer() noexcept : Function(kSliceApi.name) {}

Result<TensorInfo> SliceLayer::output_info(const TensorInfo& input, const SliceInfo& info) {
  return kSliceApi.infer_output(op::Slice{info}, {input});
}

Status SliceLayer::validate(const TensorInfo& input, const TensorInfo& output, const SliceInfo& info,
                            const std::optional<Context>& context) {
  return kSliceApi.validate(op::Slice{info}, {input}, {output}, context);
}

Status SliceLayer::configure(const Tensor& input, const Tensor& output, const SliceInfo& info) {
  return kSliceApi.configure(*this, op::Slice{info}, {input}, {output});
}

PadLayer::PadLayer() noexcept : Function(kPadApi.name) {}

Result<TensorInfo> PadLayer::output_info(const TensorInfo& input, const PadInfo& info) {
  return kPadApi.infer_output(op::Pad{info}, {input});
}

Status PadLayer::validate(const TensorInfo& input, const TensorInfo& output, const PadInfo& info,
                          const std::optional<Context>& context) {
  return kPadApi.validate(op::Pad{info}, {input}, {output}, context);
}

Status PadLayer::configure(const Tensor& input, const Tensor& output, const PadInfo& info) {
  return kPadApi.configure(*this, op::Pad{info}, {input}, {output});
}

TransposeLayer::TransposeLayer() noexcept : Function(kTransposeApi.name) {}

Result<TensorInfo> TransposeLayer::output_info(const TensorInfo& input, const Dims& order) {
  return kTransposeApi.infer_output(op::Transpose{order}, {input});
}

Status TransposeLayer::validate(const TensorInfo& input, const TensorInfo& output, const Dims& order,
                                const std::optional<Context>& context) {
  return kTransposeApi.validate(op::Transpose{order}, {input}, {output}, context);
}

Status TransposeLayer::configure(const Tensor& input, const Tensor& output, const Dims& order) {
  return kTransposeApi.configure(*this, op::Transpose{order}, {input}, {output});
}

ReshapeLayer::ReshapeLayer() noexcept : Function(kReshapeApi.name) {}

Result<TensorInfo> ReshapeLayer::output_info(const TensorInfo& input, const Dims& shape) {
  return kReshapeApi.infer_output(op::Reshape{shape}, {input});
}

Result<TensorInfo> ReshapeLayer::flattened_info(const TensorInfo& input, int axis) {
  return catch_as_status(kReshapeApi.name, [&] {
    check_tensor(input, "input");
    const std::size_t rank = input.shape.size();
    const Dims row_axes(std::span(input.shape.begin(), std::cmp_equal(axis, rank) ? rank : normalize_axis(axis, rank)));
    return infer_outputs(op::Reshape{{row_axes.elements(), -1}}, {&input, 1})[0];
  });
}

Status ReshapeLayer::validate(const TensorInfo& input, const TensorInfo& output,
                              const std::optional<Context>& context) {
  return kReshapeApi.validate(op::Reshape{output.shape}, {input}, {output}, context);
}

Status ReshapeLayer::configure(const Tensor& input, const Tensor& output) {
  return kReshapeApi.configure(*this, op::Reshape{output.info().shape}, {input}, {output});
}

ResizeLayer::ResizeLayer() noexcept : Function(kResizeApi.name) {}

Result<TensorInfo> ResizeLayer::output_info(const TensorInfo& input, const ResizeInfo& info) {
  return kResizeApi.infer_output(op::Resize{info}, {input});
}

Status ResizeLayer::validate(const TensorInfo& input, const TensorInfo& output, const ResizeInfo& info,
                             const std::optional<Context>& context) {
  return kResizeApi.validate(op::Resize{info}, {input}, {output}, context);
}

Status ResizeLayer::configure(const Tensor& input, const Tensor& output, const ResizeInfo& info) {
  return kResizeApi.configure(*this, op::Resize{info}, {input}, {output});
}

}  // namespace tarn

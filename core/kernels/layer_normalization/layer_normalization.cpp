#include "core/kernels/layer_normalization/layer_normalization.h"

#include <cmath>

#include "core/error.h"
#include "core/kernels/strided_iterator.h"
#include "core/kernels/tensor_shift/tensor_shift.h"
#include "core/kernels/validation.h"
#include "core/views.h"

namespace tarn {
namespace {

struct LayerNormalizationProblem {
  // The output, input, scale and optional bias, broadcast to one shape. Each has contiguous rows.
  std::vector<Operand> operands;
  // The same, with only the first element of each row.
  std::vector<Operand> row_starts;
  Index row_length;
  float epsilon;
};

class LayerNormalizationKernel final : public CpuKernel {
 public:
  LayerNormalizationKernel(const LayerNormalizationProblem& problem, Isa isa)
      : problem_(problem), rows_(problem.row_starts), loop_(dispatch_isa(isa, [&]<Isa kIsa> {
          return select_layer_normalization_loop<kIsa>(problem.operands[0].info.type);
        })) {}

  [[nodiscard]] WorkRange get_work_range() const override {
    return rows_.get_work_range(20 * static_cast<double>(problem_.row_length));
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* /*scratch*/) const noexcept override {
    const bool has_bias = problem_.operands.size() == 4;
    rows_.for_each_plane(begin, end, [&](const OperandOffsets& plane, Index outer_count, Index inner_count) {
      for (Index outer = 0; outer < outer_count; ++outer) {
        for (Index inner = 0; inner < inner_count; ++inner) {
          const auto get_offset = [&](std::size_t i) {
            return plane[i] + (outer * rows_.outer_axis().strides_bytes[i]) +
                   (inner * rows_.inner_axis().strides_bytes[i]);
          };
          loop_({.output = arguments.outputs[0] + get_offset(0),
                 .input = arguments.inputs[0] + get_offset(1),
                 .scale = arguments.inputs[1] + get_offset(2),
                 .bias = has_bias ? arguments.inputs[2] + get_offset(3) : nullptr,
                 .length = problem_.row_length,
                 .epsilon = problem_.epsilon});
        }
      }
    });
  }

 private:
  LayerNormalizationProblem problem_;
  StridedIterator rows_;
  LayerNormalizationLoop loop_;
};

void plan_gles_rows(const LayerNormalizationProblem& problem, Plan& plan) {
  // Some drivers terminate an invocation's loops after 65,535 iterations.
  constexpr Index kMaxRowLength = Index{1} << 22;
  // Mirrors core/shaders/layer_normalization.comp.
  struct Parameters {
    GlesIterator rows;
    std::int32_t row_length, has_bias;
    float epsilon;
  };
  const Index length = problem.row_length;
  if (length > kMaxRowLength) {
    throw_error(StatusCode::Unsupported, "the normalized axes have {} elements, and the limit on GLES is {}", length,
                kMaxRowLength);
  }
  const auto element_bytes = static_cast<std::int64_t>(element_size(problem.operands[0].info.type));
  // A workgroup shares a row if rows are long, or too few to fill the GPU.
  const bool is_shared = length > (problem.row_starts[0].info.shape.elements() >= 2048 ? 256 : 32);
  const bool is_vec4 = length % 4 == 0 && can_use_vec4(problem.operands, problem.operands.size());
  const auto finish_dispatch = [&](const GlesIterator& rows, GlesDispatch& dispatch) {
    for (GlesBinding& buffer : dispatch.buffers) buffer.bytes.end += (length - 1) * element_bytes;
    const bool has_bias = dispatch.buffers.size() == 4;
    // The shader declares the bias block even if it does not read it.
    dispatch.buffers.resize(kMaxGlesBindings, GlesBinding(dispatch.buffers.back()));
    dispatch.uniforms =
        to_uniform_words(Parameters{rows, static_cast<std::int32_t>(length), has_bias ? 1 : 0, problem.epsilon});
    dispatch.groups[0] = ceil_div<std::int64_t>(rows.element_count, is_shared ? 1 : kGlesGroupSize);
    // The input is loaded three times, and the other tensors are accessed once.
    dispatch.cost = std::int64_t{6} * rows.element_count * length / (is_vec4 ? 4 : 1);
  };
  const ShaderVariant variant{"layer_normalization",
                              {tarn::format("SHARED={:d}", is_shared), tarn::format("VEC4={:d}", is_vec4),
                               tarn::format("OUT_BYTES={}", element_bytes)}};
  plan.add(
      tarn::format("layer normalization: {}{} (gles)", is_shared ? "shared" : "single", is_vec4 ? "" : ", unaligned"),
      {variant, make_strided_dispatches(problem.row_starts, false, plan.target().limits, finish_dispatch)});
}

// Returns the sizes of `outer` before `axis`, and those of `inner` from `axis` on.
Dims splice_shapes(Dims outer, const Dims& inner, std::size_t axis) {
  for (; axis < outer.size(); ++axis) outer[axis] = inner[axis];
  return outer;
}

// `operands` are as in LayerNormalizationProblem.
void plan_rows(const std::vector<Operand>& operands, std::size_t axis, float epsilon, Plan& plan) {
  const Dims& shape = operands[0].info.shape;
  const Dims row_shape(std::span(shape.begin() + axis, shape.end()));
  LayerNormalizationProblem problem{operands, operands, static_cast<Index>(row_shape.elements()), epsilon};
  for (Operand& start : problem.row_starts)
    start.info.shape = splice_shapes(shape, Dims::filled(shape.size(), 1), axis);
  if (plan.target().backend == Backend::Gles) return plan_gles_rows(problem, plan);
  const Isa isa = plan.target().isa;
  plan.add(tarn::format("layer normalization ({})", to_string(isa)),
           std::make_unique<LayerNormalizationKernel>(problem, isa), {operands.begin() + 1, operands.end()},
           {operands[0]});
}

}  // namespace

std::vector<TensorInfo> op::LayerNormalization::infer_outputs(std::span<const TensorInfo> inputs) const {
  const TensorInfo& input = inputs[kInput];
  check_floats(input, "input");
  normalize_axis(info.axis, input.shape.size());
  if (!std::isfinite(info.epsilon) || info.epsilon < 0) {
    throw_invalid_argument("epsilon is {}, but it must be finite and not negative", info.epsilon);
  }
  for (std::size_t index = kScale; index < inputs.size(); ++index) {
    const std::string_view name = kInputs.at(index).name;
    if (inputs[index].type != input.type) {
      throw_invalid_argument("{} is {}, but input is {}", name, to_string(inputs[index].type), to_string(input.type));
    }
    if (broadcast_shapes(input.shape, inputs[index].shape) != input.shape) {
      throw_invalid_argument("{} is {}, which does not broadcast to the input's shape, {}", name,
                             to_string(inputs[index].shape), to_string(input.shape));
    }
  }
  return {make_output_info(input, input.shape)};
}

void op::LayerNormalization::plan(const Operands& operands, Plan& plan) const {
  const Dims& shape = operands.outputs[0].info.shape;
  const std::size_t axis = normalize_axis(info.axis, shape.size());
  // An operand without contiguous rows is staged through a dense temporary.
  const auto needs_staging = [&](const Operand& operand) {
    TensorInfo first_row = make_view(operand.info);
    first_row.shape = splice_shapes(Dims::filled(shape.size(), 1), shape, axis);
    return !is_contiguous(first_row);
  };
  const Operand& destination = operands.outputs[0];
  const Operand output = needs_staging(destination) ? plan.temporary(dense(destination.info)) : destination;
  std::vector<Operand> row_operands{{output.slot, make_view(output.info)}};
  for (const Operand& input : operands.inputs) {
    // A scale or bias is expanded to whole rows, but not along the outer axes.
    const Dims expanded_shape = splice_shapes(expand_rank(input.info, shape.size()).shape, shape, axis);
    const Operand source{input.slot, broadcast_view(input.info, expanded_shape)};
    const Operand rows = needs_staging(source) ? plan.temporary(dense(source.info)) : source;
    if (needs_staging(source)) plan_tensor_shift(source, rows, plan);
    row_operands.push_back({rows.slot, broadcast_view(rows.info, shape)});
  }
  plan_rows(row_operands, axis, info.epsilon, plan);
  if (needs_staging(destination)) plan_tensor_shift(output, destination, plan);
}

}  // namespace tarn

#include "core/kernels/convolution/cpu/depthwise_stage.h"

#include "core/gemm/overflow.h"

namespace tarn::convolution {
namespace {

DepthwiseLoop select_loop(const ConvolutionProblem& problem, Index group_size,
                          const DepthwiseMicrokernels& microkernels) {
  if (group_size > 1) return microkernels.select_narrow_groups(group_size);
  const WindowAxis& width = problem.width;
  const auto size = static_cast<Index>(problem.height.size == width.size && width.dilation == 1 ? width.size : 0);
  const auto select = group_size == 0 ? microkernels.select_max_pooling : microkernels.select_depthwise;
  return select(size, static_cast<Index>(width.stride));
}

}  // namespace

const DepthwiseMicrokernels& get_depthwise_microkernels(const GemmConfig& config) {
  if constexpr (is_compiled(CpuFeature::Fp16)) {
    if (config.input.type == DataType::F16) return get_f16_depthwise_microkernels<CpuFeature::Fp16>();
  }
  return *dispatch_isa(config.isa, []<Isa kIsa> { return &get_f32_depthwise_microkernels<kIsa>(); });
}

DepthwiseStage::DepthwiseStage(const ConvolutionProblem& problem, const GemmConfig& config, const Epilogue& epilogue)
    : config_(&config),
      microkernels_(&get_depthwise_microkernels(config)),
      height_(problem.height),
      width_(problem.width),
      channel_count_(static_cast<Index>(problem.output.info.shape[3])),
      group_size_(problem.weights.info.shape.empty() ? 0 : static_cast<Index>(problem.group_inputs())),
      depth_(static_cast<Index>(height_.size * width_.size) * group_size_),
      output_count_(static_cast<double>(problem.output.info.shape.elements())),
      loop_(select_loop(problem, group_size_, *microkernels_)),
      epilogue_(epilogue) {}

Operand DepthwiseStage::pack_weights(const Weights& weights, Plan& plan) const {
  const TensorInfo info{{config_->pad_to_vectors(channel_count_), depth_}, config_->weight.type};
  return plan.constant(info, [stage = *this, weights](std::byte* packed) { stage.pack_into(weights, packed); });
}

// Weight `rotation` of an input's lane belongs to the output that many lanes before it, cyclically within its group.
void DepthwiseStage::pack_into(const Weights& weights, std::byte* packed) const {
  const Index lane_count = config_->lane_count;
  const Index tap_count = depth_ / group_size_;
  std::vector<float> panel;
  std::vector<float> rotated(static_cast<std::size_t>(lane_count));
  for (Index first = 0; first < channel_count_; first += lane_count) {
    read_weight_panel(weights, first, std::min(lane_count, channel_count_ - first), lane_count, panel);
    for (Index index = 0; index < depth_; ++index, packed += config_->weight.get_bytes(lane_count)) {
      const Index tap = index / group_size_;
      const Index rotation = index % group_size_;
      for (Index lane = 0; lane < lane_count; ++lane) {
        const Index input = lane % group_size_;
        const Index output = lane - input + ((input + group_size_ - rotation) % group_size_);
        rotated[lane] = panel[(((input * tap_count) + tap) * lane_count) + output];
      }
      convert_floats(rotated.data(), lane_count, config_->weight.type, packed);
    }
  }
}

double DepthwiseStage::estimate_cost() const {
  const std::int64_t operation_count = height_.size * width_.size * std::max<Index>(group_size_, 1);
  return config_->estimate_cost(output_count_ * static_cast<double>(operation_count + 8));
}

IndexRange DepthwiseStage::get_input_rows(IndexRange output_rows) const {
  const auto clamp_row = [&](std::int64_t y) {
    return static_cast<Index>(std::clamp<std::int64_t>(y, 0, height_.input));
  };
  const std::int64_t begin = (output_rows.first * height_.stride) - height_.pad_begin;
  const std::int64_t end = begin + ((output_rows.count - 1) * height_.stride) + height_.span();
  return {clamp_row(begin), clamp_row(end) - clamp_row(begin)};
}

void DepthwiseStage::compute(const RowRing& ring, const GemmInputs& inputs, Index y, Index first_channel,
                             const OutputTile& tile, std::byte* scratch) const {
  auto* rows = reinterpret_cast<const std::byte**>(scratch);
  for (Index tap = 0; tap < height_.size; ++tap) {
    const std::int64_t input_y = (y * height_.stride) + (tap * height_.dilation) - height_.pad_begin;
    const bool is_valid = input_y >= 0 && input_y < height_.input;
    rows[tap] = is_valid ? ring.data + (static_cast<Index>(input_y) % ring.capacity * ring.row_stride) : nullptr;
  }
  DepthwiseArguments arguments{.rows = rows,
                               .window_height = static_cast<Index>(height_.size),
                               .pixel_stride = ring.pixel_stride,
                               .input_width = static_cast<Index>(width_.input),
                               .output_width = static_cast<Index>(width_.output),
                               .window_width = static_cast<Index>(width_.size),
                               .stride = static_cast<Index>(width_.stride),
                               .dilation = static_cast<Index>(width_.dilation),
                               .padding = static_cast<Index>(width_.pad_begin),
                               .tile = tile};
  if (has_weights()) {
    arguments.weights = inputs.weights + config_->weight.get_bytes(first_channel * depth_);
    arguments.bias = inputs.bias + config_->accumulator.get_bytes(first_channel);
  }
  if (is_compiled(CpuFeature::Fp16) && has_weights() && microkernels_->recompute_in_f32 != nullptr) {
    const auto recompute = [&] { microkernels_->recompute_in_f32(arguments, group_size_); };
    run_with_overflow_recovery(arguments.tile, [&] { loop_(arguments); }, recompute);
  } else {
    loop_(arguments);
  }
  epilogue_.apply_activation(tile, arguments.output_width);
}

}  // namespace tarn::convolution

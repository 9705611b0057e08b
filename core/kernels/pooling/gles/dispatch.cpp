#include "core/kernels/pooling/gles/pass.h"

#include <algorithm>
#include <limits>

#include "core/arithmetic.h"
#include "core/data_type.h"

namespace tarn::pooling::gles {
namespace {

// These three structs mirror core/shaders/pool_pass.glsl, which documents them.
struct ShaderWindows {
  std::int32_t input_size, size, stride, pad, dilation, edge_origin, edge_slope, edge_width, denominator;
  float reciprocal;
  std::int32_t chunk_count;
  float chunk_count_reciprocal;
  std::int32_t chunk_taps;
};

struct ShaderAxis {
  float invocations, invocations_reciprocal;
  std::int32_t first, end, src_stride_bytes, dst_stride_bytes, aux_stride_bytes;
  ShaderWindows taps, divisor_windows;
};

struct Parameters {
  PerAxis<ShaderAxis> axes;
  std::int32_t invocations, src_origin, src_last_byte, row_bytes, strip_rows, y_spacing;
  float y_spacing_reciprocal;
  std::int32_t src_bits, dst_bits, src_type, dst_type, aux_src, aux_dst;
  std::uint32_t sign_flip;
  std::int32_t src_zero_point;
  std::uint32_t identity;
  std::int32_t squares_input, takes_root, divisor, divisor_varies, row_divisor_varies;
  float rescale;
  std::int32_t dst_zero_point, has_clamp;
  float clamp_min, clamp_max;
  std::uint32_t clamp_min_word, clamp_max_word;
};

// Strides may wrap around, as the shaders' address arithmetic does.
std::int32_t to_word(auto value) { return static_cast<std::int32_t>(value); }

float get_reciprocal(std::int64_t value) { return 1 / static_cast<float>(value); }

ShaderWindows make_shader_windows(const PassAxis& axis) {
  const WindowAxis& windows = axis.windows;
  ShaderWindows result{.input_size = to_word(windows.input),
                       .size = to_word(windows.size),
                       .stride = to_word(windows.stride),
                       .pad = to_word(windows.pad_begin),
                       .dilation = to_word(windows.dilation),
                       .edge_origin = to_word(windows.pad_begin),
                       .edge_slope = to_word(-windows.stride),
                       .edge_width = to_word(windows.input),
                       .denominator = to_word(windows.dilation),
                       .reciprocal = get_reciprocal(windows.dilation),
                       .chunk_count = to_word(axis.chunk_count),
                       .chunk_count_reciprocal = get_reciprocal(axis.chunk_count),
                       .chunk_taps = to_word(axis.chunk_taps)};
  if (windows.adaptive) {
    result.size = result.edge_slope = result.input_size;
    result.stride = 0;
    result.edge_origin = to_word(1 - windows.output);
    result.edge_width = to_word(windows.input + windows.output - 1);
    result.denominator = to_word(windows.output);
    result.reciprocal = get_reciprocal(windows.output);
  }
  return result;
}

std::int32_t get_shader_type(DataType type) {
  if (is_float(type)) return type == DataType::F32 ? 0 : 1;
  return type == DataType::QS16 ? 2 : 3;
}

// Returns a word in which every element is `element`.
std::uint32_t broadcast(std::uint32_t element, DataType type) {
  return element * (UINT32_MAX / (UINT32_MAX >> (32 - (8 * element_size(type)))));
}

void set_src_parameters(const Pass& pass, Parameters& parameters) {
  const TensorInfo& format = pass.src_format;
  const double identity = pass.reduction == Reduction::Max ? -std::numeric_limits<double>::infinity() : 0;
  parameters.src_bits = to_word(8 * pass.src.element_bytes());
  parameters.src_type = get_shader_type(format.type);
  parameters.aux_src = to_word(pass.aux_src.has_value());
  parameters.identity = broadcast(encode_element(format, identity), format.type);
  parameters.squares_input = to_word(pass.squares_input);
  if (is_quantized(format.type)) {
    const std::int32_t bias = -get_integer_range(format.type).lowest;
    parameters.sign_flip = broadcast(static_cast<std::uint32_t>(bias), format.type);
    parameters.src_zero_point = format.quantization.zero_point + bias;
  }
}

void set_dst_parameters(const Pass& pass, Parameters& parameters) {
  const TensorInfo& format = pass.dst_format;
  parameters.dst_bits = to_word(8 * pass.dst.element_bytes());
  parameters.dst_type = get_shader_type(format.type);
  parameters.aux_dst = to_word(pass.aux_dst.has_value());
  parameters.takes_root = to_word(pass.takes_root);
  parameters.divisor = to_word(pass.divisor);
  // At this scale every nonzero sum saturates, and none overflows.
  parameters.rescale = static_cast<float>(std::min(pass.rescale, 0x1p60));
  parameters.has_clamp = to_word(pass.clamp != Clamp{});
  parameters.clamp_min = pass.clamp.min;
  parameters.clamp_max = pass.clamp.max;
  parameters.clamp_min_word = broadcast(encode_element(format, pass.clamp.min), format.type);
  parameters.clamp_max_word = broadcast(encode_element(format, pass.clamp.max), format.type);
  if (is_quantized(format.type)) {
    parameters.dst_zero_point = format.quantization.zero_point;
    parameters.clamp_min = static_cast<float>(quantize_value(format, pass.clamp.min) - parameters.dst_zero_point);
    parameters.clamp_max = static_cast<float>(quantize_value(format, pass.clamp.max) - parameters.dst_zero_point);
  }
}

struct InclusiveRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

// Returns a range that contains every input that `outputs` read, clipped to the source.
InclusiveRange get_input_range(const PassAxis& axis, InclusiveRange outputs) {
  const WindowAxis& windows = axis.windows;
  const std::int64_t first = outputs.first / axis.chunk_count;
  const std::int64_t last = outputs.last / axis.chunk_count;
  InclusiveRange inputs{(first * windows.stride) - windows.pad_begin,
                        (last * windows.stride) - windows.pad_begin + windows.span() - 1};
  if (windows.adaptive) {
    inputs = {windows.valid_taps(first).first, windows.valid_taps(last).first + windows.valid_taps(last).count - 1};
  }
  if (axis.chunk_count > 1 && first == last) {
    const std::int64_t start = windows.valid_taps(first).first;
    inputs = {start + (outputs.first % axis.chunk_count * axis.chunk_taps * windows.dilation),
              start + (((((outputs.last % axis.chunk_count) + 1) * axis.chunk_taps) - 1) * windows.dilation)};
  }
  return {std::clamp<std::int64_t>(inputs.first, 0, windows.input - 1),
          std::clamp<std::int64_t>(inputs.last, 0, windows.input - 1)};
}

GlesBinding make_binding(const TensorView& view, const PerAxis<InclusiveRange>& ranges, bool written) {
  ByteRange bytes{view.origin, view.origin + view.element_bytes()};
  for (std::size_t axis = 0; axis < kAxisCount; ++axis) {
    bytes.begin += ranges[axis].first * view.byte_strides[axis];
    bytes.end += ranges[axis].last * view.byte_strides[axis];
  }
  return {view.slot, bytes, written};
}

std::int64_t get_outputs_per_invocation(const Launch& launch) {
  return launch.packs_word ? 4 / launch.pass.dst.element_bytes() : 1;
}

GlesDispatch make_dispatch(const Launch& launch, std::size_t bindings, Parameters parameters, const Box& box) {
  const Pass& pass = launch.pass;
  PerAxis<InclusiveRange> written;
  PerAxis<InclusiveRange> read;
  std::int64_t invocations = 1;
  std::int64_t src_origin = 0;
  for (std::size_t i = 0; i < kAxisCount; ++i) {
    written[i] = {box.origin[i], box.origin[i] + box.size[i] - 1};
    read[i] = get_input_range(pass.axes[i], written[i]);
    if (i >= kX && i <= kZ) src_origin -= read[i].first * pass.src.byte_strides[i];
    const std::int64_t y_spacing = i == kY ? launch.y_spacing : 1;
    const std::int64_t count = ceil_div(box.size[i], launch.tile[i] * y_spacing) * y_spacing;
    invocations *= count;
    parameters.axes[i].invocations = static_cast<float>(count);
    parameters.axes[i].invocations_reciprocal = get_reciprocal(count);
    parameters.axes[i].first = to_word(box.origin[i]);
    parameters.axes[i].end = to_word(box.origin[i] + box.size[i]);
  }

  if (launch.row) {
    const std::int64_t element = pass.dst.element_bytes();
    const std::int64_t row = round_up(pass.axes[*launch.row].outputs() * element, pass.dst.row_alignment_bytes);
    parameters.row_bytes = to_word(std::min<std::int64_t>(row, INT32_MAX));
    // The last vector may extend into the row's padding.
    std::int64_t& last = written[*launch.row].last;
    last = std::min(round_up(last + 1, launch.tile[*launch.row]), row / element) - 1;
  }

  // An unused storage block still needs a buffer.
  GlesDispatch dispatch{.buffers = {make_binding(pass.dst, written, true), make_binding(pass.src, read, false),
                                    make_binding(pass.aux_dst.value_or(pass.dst), written, true),
                                    make_binding(pass.aux_src.value_or(pass.src), read, false)}};
  const ByteRange src = dispatch.buffers[1].bytes;
  dispatch.buffers.resize(bindings);
  parameters.invocations = to_word(invocations);
  parameters.src_origin = to_word(src_origin);
  parameters.src_last_byte = to_word(src.end - src.begin - 1);
  dispatch.uniforms = to_uniform_words(parameters);
  dispatch.groups[0] = ceil_div(invocations, kGlesGroupSize * get_outputs_per_invocation(launch));
  return dispatch;
}

}  // namespace

GlesKernel make_kernel(const Launch& launch, std::size_t bindings, const GlesLimits& limits) {
  const Pass& pass = launch.pass;
  Parameters parameters{};
  set_src_parameters(pass, parameters);
  set_dst_parameters(pass, parameters);
  parameters.strip_rows = to_word(launch.tile[kY]);
  parameters.y_spacing = to_word(launch.y_spacing);
  parameters.y_spacing_reciprocal = get_reciprocal(launch.y_spacing);
  parameters.row_divisor_varies = to_word(launch.row && pass.axes[*launch.row].divisor_windows);
  Dims shape;
  Dims granularity;
  for (std::size_t i = 0; i < kAxisCount; ++i) {
    ShaderAxis& axis = parameters.axes[i];
    axis.src_stride_bytes = to_word(pass.src.byte_strides[i]);
    axis.dst_stride_bytes = to_word(pass.dst.byte_strides[i]);
    axis.aux_stride_bytes = to_word(pass.aux_dst.value_or(TensorView{}).byte_strides[i]);
    axis.taps = make_shader_windows(pass.axes[i]);
    // With stride 0, the default factor is 1 for every output.
    axis.divisor_windows =
        make_shader_windows({.windows = pass.axes[i].divisor_windows.value_or(WindowAxis{.stride = 0})});
    parameters.divisor_varies |= to_word(pass.axes[i].divisor_windows.has_value());
    shape.push_back(pass.axes[i].outputs());
    granularity.push_back(launch.tile[i] * (i == kY ? launch.y_spacing : 1));
  }
  const auto dispatch = [&](const Box& box) { return make_dispatch(launch, bindings, parameters, box); };
  const std::int64_t max_groups = kExactQuotientLimit / (kGlesGroupSize * get_outputs_per_invocation(launch));
  return {launch.variant, split_into_blocks(shape, granularity, limits, dispatch, max_groups)};
}

}  // namespace tarn::pooling::gles

#include <iostream>
#include <memory>

#include "cli/command.h"
#include "cli/error.h"
#include "cli/files/array_file.h"
#include "cli/operand.h"
#include "cli/options.h"
#include "tarn/pooling.h"

namespace tarn::cli {
namespace {

constexpr const char* kPoolDetails =
    R"(A list has one value for all spatial axes, or one for each: 3 or 3,5 (height, width).
An .npy file has a batch axis, a channel axis and 1 to 3 spatial axes, or else is a single row or plane.
The output has the input's type. uint8, int8, int16 and uint16 elements represent scale * (value - zero point).

Examples:
  tarn pool photo.jpg half.png --type average --size 2 --stride 2
  tarn pool photo.jpg thumbnail.jpg --type average --output-size 96,128
  tarn pool in.npy out.npy --type max --size 3 --stride 2 --pad 1 --indices where.npy --backend gles)";

// The quantization parameters that the command line sets.
struct QuantizationOverride {
  std::optional<float> scale;
  std::optional<std::int32_t> zero_point;

  [[nodiscard]] bool is_set() const { return scale || zero_point; }
  [[nodiscard]] Quantization apply_to(const Quantization& defaults) const {
    return {scale.value_or(defaults.scale), zero_point.value_or(defaults.zero_point)};
  }
};

struct PoolRequest {
  std::string input;
  std::string output;
  std::string indices;
  PoolingInfo pooling;
  bool global = false;
  std::optional<float> clamp_min;
  std::optional<float> clamp_max;
  QuantizationOverride input_quantization;
  QuantizationOverride output_quantization;
  std::optional<Layout> layout;
  ContextOptions context;
};

PoolingInfo make_pooling_info(const PoolRequest& request, std::size_t axes) {
  PoolingInfo info = request.pooling;
  for (Dims* list :
       {&info.size, &info.stride, &info.dilation, &info.padding.begin, &info.padding.end, &info.output_size}) {
    *list = broadcast_to_axes(*list, axes);
  }
  info.clamp = {request.clamp_min.value_or(info.clamp.min), request.clamp_max.value_or(info.clamp.max)};
  return info;
}

void check_usage(const PoolRequest& request) {
  if (request.pooling.size.empty() && request.pooling.output_size.empty() && !request.global) {
    throw UsageError("one of --size, --output-size and --global is required");
  }
  if (request.indices.empty()) return;
  if (get_format_by_extension(request.indices) != FileFormat::Npy) throw UsageError("--indices must end in .npy");
  if (is_same_file(request.indices, request.output)) throw UsageError("--indices and OUT are the same file");
}

void run_pooling(const PoolRequest& request) {
  check_usage(request);
  const Context context = value_or_throw(Context::create(request.context));
  const Operand operand(request.input, request.layout);
  if (!is_quantized(operand.info().type) &&
      (request.input_quantization.is_set() || request.output_quantization.is_set())) {
    throw_input_error("{} holds {} values, which take no scale or zero point", request.input,
                      to_string(operand.info().type));
  }

  const Quantization quantization = request.input_quantization.apply_to({});
  const PoolingInfo info = make_pooling_info(request, operand.spatial_axes());
  const Tensor input = operand.upload(context, quantization);
  TensorInfo output_info = value_or_throw(PoolingLayer::output_info(input.info(), info));
  output_info.quantization = operand.to_tensor_quantization(request.output_quantization.apply_to(quantization));
  const Tensor output(context, output_info);

  PoolingLayer layer;
  Tensor indices;
  if (request.indices.empty()) {
    throw_if_failed(layer.configure(input, output, info));
  } else {
    indices = Tensor(context, value_or_throw(PoolingLayer::indices_info(input.info(), info)));
    throw_if_failed(layer.configure(input, output, indices, info));
    throw_if_failed(indices.allocate());
  }
  throw_if_failed(output.allocate());
  throw_if_failed(layer.run());

  std::vector<OutputFile> files;
  files.push_back(operand.encode(output, request.output));
  if (!request.indices.empty()) files.push_back(operand.encode(indices, request.indices));
  write_files_atomically(files);
  std::cout << format_summary(input, output, layer);
}

std::vector<Option> make_window_options(PoolRequest& request) {
  PoolingInfo& info = request.pooling;
  const OptionParser type = make_choice_parser<PoolingType>(
      info.type, {{"max", PoolingType::Max}, {"average", PoolingType::Average}, {"l2", PoolingType::L2}});
  return {
      {"IN", make_path_parser(request.input), "A PNG, JPEG or .npy file", true},
      {"OUT", make_output_path_parser(request.output), "A .png, .jpg or .npy file", true},
      {"--type", type, "The reduction. Default: max"},
      {"--size", make_list_parser(info.size), "The window"},
      {"--output-size", make_list_parser(info.output_size), "Pool adaptively, to this size", false, {"--size"}},
      {"--global", make_flag_parser(request.global), "Pool each entire plane", false, {"--size", "--output-size"}},
  };
}

std::vector<Option> make_pooling_options(PoolRequest& request) {
  PoolingInfo& info = request.pooling;
  const OptionParser same = make_choice_parser<PaddingMode>(
      info.padding.mode, {{"upper", PaddingMode::SameUpper}, {"lower", PaddingMode::SameLower}});
  return {
      {.name = "--same",
       .value = same,
       .help = "Pad to ceil(input / stride) outputs, with any extra element at the end or start",
       .excludes = {"--pad", "--pad-begin", "--pad-end"}},
      {"--dilation", make_list_parser(info.dilation), "The distance between a window's taps. Default: 1"},
      {"--rounding",
       make_choice_parser<Rounding>(info.rounding, {{"floor", Rounding::Floor}, {"ceil", Rounding::Ceil}}),
       "Drop or keep a last window that extends past the end. Default: floor"},
      {"--exclude-padding", make_flag_parser(info.exclude_padding), "Do not count padding in the divisor"},
      {"--divisor", make_integer_parser(info.divisor), "Divide by this; 1 gives sums"},
      {"--clamp-min", make_float_parser(request.clamp_min), "The lowest result, dequantized; 0 is ReLU"},
      {"--clamp-max", make_float_parser(request.clamp_max), "The highest result, dequantized"},
      {"--indices", make_path_parser(request.indices),
       "Also write each maximum's offset in its plane, as an int32 .npy file"},
      {"--scale", make_float_parser(request.input_quantization.scale), "The input's scale. Default: 1"},
      {"--zero-point", make_integer_parser(request.input_quantization.zero_point),
       "The input's zero point. Default: 0"},
      {"--output-scale", make_float_parser(request.output_quantization.scale), "Default: the input's"},
      {"--output-zero-point", make_integer_parser(request.output_quantization.zero_point), "Default: the input's"},
      {"--plan",
       make_choice_parser<PoolingPlan>(info.plan, {{"auto", PoolingPlan::Auto}, {"staged", PoolingPlan::Staged}}),
       "staged always pools an aligned, bordered copy. Default: auto"},
      make_layout_option(request.layout),
  };
}

}  // namespace

Command make_pool_command() {
  const auto request = std::make_shared<PoolRequest>();
  return {.name = "pool",
          .summary = "Pool an image or an .npy file",
          .details = kPoolDetails,
          .options =
              concatenate_options({make_window_options(*request),
                                   make_stride_and_padding_options(request->pooling.stride, request->pooling.padding),
                                   make_pooling_options(*request), make_context_options(request->context)}),
          .run = [request] { run_pooling(*request); }};
}

}  // namespace tarn::cli

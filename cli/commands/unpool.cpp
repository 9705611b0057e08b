#include <iostream>
#include <memory>

#include "cli/command.h"
#include "cli/error.h"
#include "cli/operand.h"
#include "cli/options.h"
#include "tarn/max_unpooling.h"

namespace tarn::cli {
namespace {

constexpr const char* kUnpoolDetails =
    R"(Give the window, stride and padding of the pooling to reverse. Other elements become the zero point.

Example:
  tarn pool in.npy maxima.npy --size 2 --stride 2 --indices where.npy
  tarn unpool maxima.npy where.npy out.npy --size 2 --stride 2)";

struct UnpoolRequest {
  std::string input;
  std::string indices;
  std::string output;
  UnpoolingInfo unpooling;
  std::optional<std::int32_t> zero_point;
  std::optional<Layout> layout;
  ContextOptions context;
};

void run_unpooling(const UnpoolRequest& request) {
  UnpoolingInfo info = request.unpooling;
  if (info.size.empty() && info.output_size.empty()) throw UsageError("--size or --output-size is required");
  const Context context = value_or_throw(Context::create(request.context));
  const Operand values(request.input, request.layout);
  if (request.zero_point && !is_quantized(values.info().type)) {
    throw_input_error("{} holds {} values, which take no zero point", request.input, to_string(values.info().type));
  }
  for (Dims* list : {&info.size, &info.stride, &info.padding.begin, &info.padding.end, &info.output_size}) {
    *list = broadcast_to_axes(*list, values.spatial_axes());
  }

  const Tensor input = values.upload(context, {.zero_point = request.zero_point.value_or(0)});
  const Tensor indices = Operand(request.indices, values.info().layout).upload(context, {});
  const Tensor output(context, value_or_throw(MaxUnpoolingLayer::output_info(input.info(), info)));
  MaxUnpoolingLayer layer;
  throw_if_failed(layer.configure(input, indices, output, info));
  throw_if_failed(output.allocate());
  throw_if_failed(layer.run());

  const OutputFile file = values.encode(output, request.output);
  write_files_atomically({&file, 1});
  std::cout << format_summary(input, output, layer);
}

}  // namespace

Command make_unpool_command() {
  const auto request = std::make_shared<UnpoolRequest>();
  UnpoolingInfo& info = request->unpooling;
  const std::vector<Option> own{
      {"IN", make_path_parser(request->input), "The maxima: a PNG, JPEG or .npy file", true},
      {"INDICES", make_path_parser(request->indices), "Their offsets in the output plane: an int32 or int64 .npy file",
       true},
      {"OUT", make_output_path_parser(request->output), "A .png, .jpg or .npy file", true},
      {"--size", make_list_parser(info.size), "The window"},
      {"--output-size", make_list_parser(info.output_size), "Default: (input - 1) * stride + size - padding"},
      {"--zero-point", make_integer_parser(request->zero_point), "The quantized value that represents 0. Default: 0"},
      make_layout_option(request->layout),
  };
  return {.name = "unpool",
          .summary = "Put maxima back where `tarn pool --indices` found them",
          .details = kUnpoolDetails,
          .options = concatenate_options({own, make_stride_and_padding_options(info.stride, info.padding),
                                          make_context_options(request->context)}),
          .run = [request] { run_unpooling(*request); }};
}

}  // namespace tarn::cli

#include <cstdlib>
#include <map>

#include "fuzz/functions/entry_points.h"
#include "tarn/tarn.h"
#include "tests/operators/case_runner.h"
#include "tests/support/acceptance.h"
#include "tests/support/contexts.h"

namespace tarn::test {

std::string fuzz_operator(CaseGenerator& generator, const Context& context) {
  static std::map<std::string_view, std::vector<DataType>> supported_types;
  const std::span<const RegisteredOperator> operators = get_registered_operators();
  const RegisteredOperator& entry = operators[generator.draw_index(operators.size())];
  if (!supported_types.contains(entry.name))
    supported_types[entry.name] = find_supported_types(entry, context.backend());
  const std::vector<DataType>& types = supported_types[entry.name];
  if (types.empty()) return {};
  const DataType type =
      generator.should_corrupt() ? generator.draw_type() : types.at(generator.draw_index(types.size()));
  return run_case(entry.make_random_case(generator, type), context, generator).plan;
}

std::string fuzz_layer_adapters(CaseGenerator& generator, const Context& context) {
  const TensorInfo input = generator.draw_placement(generator.draw_tensor(3, 4, generator.draw_float_type()));
  const TensorInfo other = generator.draw_placement(generator.draw_tensor(3, 4, input.type));
  const int axis = generator.draw_axis(input.shape.size());
  is_accepted(ReshapeLayer::flattened_info(input, axis).status());
  is_accepted(SplitLayer::validate(input, std::array{other, input}, axis, context));
  is_accepted(TensorShift::validate(input, other, context));

  TensorInfo weights = other;
  weights.shape[weights.layout == Layout::NHWC ? 0 : 1] = generator.draw_integer(1, 1);
  const ConvolutionInfo info{.padding = Padding::same_upper(), .groups = generator.draw_integer(1, 1)};
  const Result<TensorInfo> output = DepthwiseConvolutionLayer::output_info(input, weights, info);
  const TensorInfo& output_info = is_accepted(output.status()) ? *output : other;
  is_accepted(DepthwiseConvolutionLayer::validate(input, weights, {}, output_info, info, context));
  return {};
}

const Context& draw_context(CaseGenerator& generator) {
  static const std::vector<std::string> names =
      std::getenv("TARN_FUZZ_GLES") == nullptr ? cpu_context_names() : gles_context_names();
  const Result<Context>& context = shared_context(names.at(generator.draw_index(256) % names.size()));
  require(context.status());
  return *context;
}

}  // namespace tarn::test

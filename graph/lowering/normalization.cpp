#include <cmath>
#include <numeric>

#include "core/kernels/validation.h"
#include "core/tensor_layout.h"
#include "core/views.h"
#include "graph/constants.h"
#include "graph/lowering/lowering.h"

namespace tarn::graph {
namespace {

// Reads the node's input `index`, which has a number for each channel of `input`.
std::vector<float> read_channel_list(const TensorInfo& input, std::size_t index, std::string_view input_name,
                                     Lowering& lowering) {
  std::vector<float> numbers = lowering.read_floats(index, input_name);
  if (const std::int64_t channel_count = input.shape[channel_axis(input)]; std::ssize(numbers) != channel_count) {
    throw_invalid_argument("{} has {} values, but there are {} channels", input_name, numbers.size(), channel_count);
  }
  return numbers;
}

void standardize(std::span<float> numbers, float scale, float shift, float epsilon) {
  const auto count = static_cast<double>(numbers.size());
  const double mean = std::accumulate(numbers.begin(), numbers.end(), 0.0) / count;
  double sum_of_squares = 0;
  for (const float number : numbers) sum_of_squares += (number - mean) * (number - mean);
  const double factor = scale / std::sqrt((sum_of_squares / count) + epsilon);
  for (float& number : numbers) number = static_cast<float>(((number - mean) * factor) + shift);
}

}  // namespace

void lower(const BatchNormalizationOp& operation, Lowering& lowering) {
  lowering.check_arity(5, operation.training ? 5 : 1);
  Graph& graph = lowering.graph();
  const ValueId input = lowering.set_layout(lowering.get_input(0), operation.layout);
  const TensorInfo info = lowering.info(input);
  check_floats(info, "input");
  if (info.shape.size() < 2) {
    throw_error(StatusCode::Unsupported, "the input is {}, which has no channel axis", to_string(info.shape));
  }
  // Networks that standardize their weights export that as training mode.
  if (operation.training && (!graph.is_constant(input) || info.shape[0] != 1 || info.layout != Layout::NCHW)) {
    throw_error(StatusCode::Unsupported,
                "Tarn supports BatchNormalization in training mode only on a constant NCHW batch of one");
  }
  std::vector<float> scale = read_channel_list(info, 1, "the scale", lowering);
  std::vector<float> shift = read_channel_list(info, 2, "the bias", lowering);

  if (operation.training) {
    std::vector<float> numbers = read_numbers<float>(graph, input);
    const std::size_t channel_size = numbers.size() / scale.size();
    for (std::size_t i = 0; i < scale.size(); ++i) {
      standardize(std::span(numbers).subspan(i * channel_size, channel_size), scale[i], shift[i], operation.epsilon);
    }
    return lowering.set_output(0, add_constant(graph, numbers, info));
  }

  const std::vector<float> mean = read_channel_list(info, 3, "the mean", lowering);
  const std::vector<float> variance = read_channel_list(info, 4, "the variance", lowering);
  for (std::size_t i = 0; i < scale.size(); ++i) {
    const double factor = scale[i] / std::sqrt(double{variance[i]} + operation.epsilon);
    scale[i] = static_cast<float>(factor);
    shift[i] = static_cast<float>(shift[i] - (mean[i] * factor));
  }
  const TensorInfo list{{scale.size()}};
  const std::vector inputs{input, add_constant(graph, scale, list), add_constant(graph, shift, list)};
  lowering.set_output(0, lowering.apply_in_layout(op::ScaleShift{}, inputs, get_memory_layout(info)));
}

}  // namespace tarn::graph

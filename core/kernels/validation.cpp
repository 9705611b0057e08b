#include "core/kernels/validation.h"

#include "core/data_type.h"
#include "core/error.h"
#include "core/tensor_validation.h"

namespace tarn {

void check_floats(const TensorInfo& info, std::string_view operand_name) {
  check_tensor(info, operand_name);
  if (!is_float(info.type))
    throw_error(StatusCode::Unsupported, "{} is {}, but it must be F32 or F16", operand_name, to_string(info.type));
}

void check_result(const TensorInfo& expected, const TensorInfo& output, std::string_view operand_name) {
  check_tensor(output, operand_name);
  check_same_format({.type = expected.type, .layout = output.layout}, output, operand_name);
  check_same_quantization(expected, output, operand_name);
  if (output.shape != expected.shape) {
    throw_invalid_argument("{} is {}, but it must be {}", operand_name, to_string(output.shape),
                           to_string(expected.shape));
  }
}

TensorInfo make_output_info(const TensorInfo& input, const Dims& shape) {
  const TensorInfo result{shape, input.type, input.layout, input.quantization};
  check_tensor(result, "the result");
  return result;
}

}  // namespace tarn

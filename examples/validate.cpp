// Shapes, sizes and errors are all known before any memory or context exists.

#include <tarn/tarn.h>

#include <iostream>

#include "check.h"

int main() {
  const tarn::TensorInfo input{.shape = {1, 147, 147, 64}, .type = tarn::DataType::F16, .layout = tarn::Layout::NHWC};
  const tarn::PoolingInfo pooling{.type = tarn::PoolingType::Max, .size = {3, 3}, .stride = {2, 2}};

  const tarn::Result<tarn::TensorInfo> output = tarn::PoolingLayer::output_info(input, pooling);
  check(output.status());
  check(tarn::PoolingLayer::validate(input, *output, pooling));
  std::cout << "The output is " << to_string(output->shape) << " and needs " << output->bytes() << " bytes.\n";

  tarn::TensorInfo wrong_output = *output;
  wrong_output.shape = {1, 74, 74, 64};
  const tarn::Status status = tarn::PoolingLayer::validate(input, wrong_output, pooling);
  std::cout << "A wrong shape is rejected: " << status.message() << '\n';
  return status.ok() ? 1 : 0;
}

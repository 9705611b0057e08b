#pragma once

#include <string_view>

#include "formats/onnx/attributes.h"
#include "tarn/model.h"

namespace tarn::formats::onnx {

struct OperatorReader {
  std::string_view name;
  Operation (*read)(Attributes& attributes);
};

// Looks `name` up in the default domain. Returns null if Tarn does not support it.
const OperatorReader* find_operator_reader(std::string_view name);

}  // namespace tarn::formats::onnx

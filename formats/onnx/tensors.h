#pragma once

// ONNX's element types, tensors and value descriptions.

#include <cstdint>
#include <string>
#include <string_view>

#include "core/error.h"
#include "formats/external_data.h"
#include "formats/input_file.h"
#include "tarn/model.h"

namespace tarn::formats::onnx {

// Reports valid ONNX that Tarn does not support. The reader turns `cause` into an UnsupportedOp and continues.
class MissingFeature : public Error {
 public:
  explicit MissingFeature(const std::string& cause) : Error(StatusCode::Unsupported, cause) {}
};

// These are values of TensorProto.DataType.
inline constexpr std::int64_t kFloat = 1;
inline constexpr std::int64_t kInt64 = 7;

// Maps TensorProto.DataType. int64 gives S32.
DataType to_data_type(std::int64_t element_type);

// These take a TensorProto and a ValueInfoProto.
std::string get_tensor_name(std::string_view tensor);
std::string get_value_name(std::string_view value_info);

// These leave the name empty. `tensor` is a part of `file`.
Constant read_tensor(std::string_view tensor, const SharedBytes& file, ExternalDataReader& external_data);
ModelInput read_input(std::string_view value_info);

}  // namespace tarn::formats::onnx
